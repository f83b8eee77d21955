package flatfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

const (
	// maxBatchMemory is twice Kubo's batch. Values past it are staged in the back end.
	maxBatchMemory = 16 << 20
	// minEarlyStage is the smallest value that a synced store on disk stages before Commit.
	minEarlyStage = 64 << 10
)

// accept chooses where the batch keeps a value until Commit: in memory, or staged in the back end.
func (b *Batch) accept(ctx context.Context, id layout.ID, v block.Value) (err error) {
	op := &batchOp{}
	if op.pendingPut, err = b.store.newPendingPut(id, v); err == nil {
		err = b.store.writable()
	}
	if err != nil {
		v.Discard()
		return err
	}
	if v.Staged == nil {
		early := len(v.Data) >= minEarlyStage && b.store.durability == backend.Sync && b.store.traits.Local != nil
		if early && len(v.Data) <= block.BufferSize {
			return b.stageInBackground(context.WithoutCancel(ctx), op)
		}
		if !early {
			if kept, err := b.keepInMemory(op); kept || err != nil {
				return err
			}
		}
		op.Data = nil
		if op.Staged, err = b.stage(ctx, bytes.NewReader(v.Data), op.unverifiable); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.add(op)
}

// watchedReader tells a source's failure from the back end's.
type watchedReader struct {
	io.Reader
	failed bool
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.failed = err != nil && err != io.EOF
	return n, err
}

// stage drops the batch if the back end fails, and leaves it as it was if the source does.
func (b *Batch) stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	source := &watchedReader{Reader: r}
	if _, cannotFail := r.(*bytes.Reader); !cannotFail {
		r = source
	}
	staged, err := b.store.stage(ctx, r, unverifiable)
	if err != nil && !source.failed && !cancelled(ctx, err) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reset()
		b.failure = fmt.Errorf("the batch was dropped: %w", err)
	}
	return staged, err
}

// cancelled says that an error is the caller's own doing, and no failure of the back end.
func cancelled(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// stageInBackground lets another core and the drive write a value while the caller
// hashes the next. docs/performance.md has the gain.
//
// The op joins the batch now, so that calls keep their order, with a copy of the
// data. Its value becomes the staged one later, unless the op has been replaced by
// then. Whoever reads values calls awaitStaging(0) first.
func (b *Batch) stageInBackground(ctx context.Context, op *batchOp) error {
	buf := block.NewBuffer()
	op.Data = append(buf[:0], op.Data...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(b.store.traits.Workers())
	if err := b.add(op); err != nil {
		b.awaitStaging(0) // so that their space is free when the caller hears of it
		return err
	}
	b.staging++
	go func() {
		defer buf.Release()
		staged, err := b.stage(ctx, bytes.NewReader(op.Data), op.unverifiable)
		b.mu.Lock()
		defer b.mu.Unlock()
		if err == nil {
			op.Value = block.Value{Staged: staged}
			if b.ops[op.id.Key()] != op {
				op.Discard()
			}
		}
		b.staging--
		b.staged.Broadcast()
	}()
	return nil
}

// awaitStaging waits until at most that many values are being staged. It needs the lock.
func (b *batchState) awaitStaging(atMost int) {
	for b.staging > atMost {
		b.staged.Wait()
	}
}

// keepInMemory adds an op with its own copy of the data, if there is room.
func (b *Batch) keepInMemory(op *batchOp) (kept bool, err error) {
	size := len(op.Data)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure != nil || b.buffered+size > maxBatchMemory {
		return false, b.failure
	}
	b.buffered += size
	if size > block.BufferSize/2 {
		op.Data = bytes.Clone(op.Data)
		return true, b.add(op)
	}
	if size > len(b.free) {
		b.buffered += len(b.free)
		b.buffers = append(b.buffers, block.NewBuffer())
		b.free = b.buffers[len(b.buffers)-1][:]
	}
	copy(b.free, op.Data)
	op.Data, b.free = b.free[:size:size], b.free[size:]
	return true, b.add(op)
}
