package flatfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/caslfs/flatfs/backend"
)

// Where a batch keeps its values until Commit: in memory, or staged in the back end.

const (
	// maxBatchMemory is twice Kubo's batch. Values past it are staged in the back end.
	maxBatchMemory = 16 << 20
	// In a synced store on disk, values of this size are staged at once, so that
	// another core and the drive write one while the next is hashed.
	stageAtOnceSize = 64 << 10
)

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

func (b *Batch) stage(ctx context.Context, r io.Reader, opaque bool) (backend.Staged, error) {
	source := &watchedReader{Reader: r}
	if _, cannotFail := r.(*bytes.Reader); !cannotFail {
		r = source
	}
	staged, err := b.store.stage(ctx, r, opaque)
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

func (b *Batch) accept(ctx context.Context, id blockID, v value) (err error) {
	if err := b.store.writable(); err != nil {
		return err
	}
	op := &batchOp{}
	if op.pendingPut, err = b.store.newPendingPut(id, v); err != nil {
		v.discard()
		return err
	}
	atOnce := len(v.data) >= stageAtOnceSize && b.store.durability == backend.Sync && b.store.traits.Local != nil
	if atOnce && len(v.data) <= slabSize {
		return b.stageInBackground(context.WithoutCancel(ctx), op)
	}
	if v.staged == nil && !atOnce {
		if kept, err := b.keepInMemory(op); kept || err != nil {
			return err
		}
	}
	if v.staged == nil {
		op.data = nil
		if op.staged, err = b.stage(ctx, bytes.NewReader(v.data), b.store.opaque(id)); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.add(op)
}

// stageInBackground adds an op with a copy of the data, and swaps that for a
// staged value once there is one.
func (b *Batch) stageInBackground(ctx context.Context, op *batchOp) error {
	buf := slabs.Get().(*slab)
	op.data = append(buf[:0], op.data...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(b.store.traits.Workers())
	if err := b.add(op); err != nil {
		b.awaitStaging(0) // so that their space is free when the caller hears of it
		return err
	}
	b.staging++
	go func() {
		staged, err := b.stage(ctx, bytes.NewReader(op.data), b.store.opaque(op.id))
		b.mu.Lock()
		defer b.mu.Unlock()
		if key := op.id.keyText(); err == nil && b.ops[key] == op {
			swapped := *op
			swapped.value = value{staged: staged}
			b.ops[key] = &swapped
		} else if err == nil {
			staged.Discard()
		}
		slabs.Put(buf)
		b.staging--
		b.staged.Broadcast()
	}()
	return nil
}

// awaitStaging needs the lock.
func (b *batchState) awaitStaging(atMost int) {
	for b.staging > atMost {
		b.staged.Wait()
	}
}

// keepInMemory adds an op with its own copy of the data, if there is room.
func (b *Batch) keepInMemory(op *batchOp) (kept bool, err error) {
	size := len(op.data)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure != nil || b.buffered+size > maxBatchMemory {
		return false, b.failure
	}
	b.buffered += size
	if size > slabSize/2 {
		op.data = bytes.Clone(op.data)
		return true, b.add(op)
	}
	if size > len(b.free) {
		b.buffered += len(b.free)
		b.slabs = append(b.slabs, slabs.Get().(*slab))
		b.free = b.slabs[len(b.slabs)-1][:]
	}
	copy(b.free, op.data)
	op.data, b.free = b.free[:size:size], b.free[size:]
	return true, b.add(op)
}
