package flatfs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
)

const (
	// maxBatchMemory is twice Kubo's batch. Values past it are staged in the back end.
	maxBatchMemory = 16 << 20
	// In a synced store on disk, values of this size are staged at once, so that
	// another core and the drive write one while the next is hashed.
	stageAtOnceSize = 64 << 10
)

// Batch collects puts and deletes that no one else sees until Commit. The last
// call for a block wins. It keeps up to 16 MiB of values, and about 250 bytes
// for each block, in memory. It is safe for concurrent use, and can be used
// again after Commit or Discard.
//
// A refused key or value leaves the batch as it was. If the back end fails, as
// on a full disk, the batch frees what it holds and fails until Commit or Discard.
// The first call to fail may be a later one than the put that was the cause.
type Batch struct {
	store *Store
	*batchState
}

// batchState is apart from Batch so that a forgotten batch can be cleaned up.
type batchState struct {
	mu      sync.Mutex
	ops     map[string]*batchOp // by key
	failure error

	// staging counts the values that are being staged in the background.
	staging int
	staged  sync.Cond // signals that it has fallen

	slabs    []*slab
	free     []byte // of the last slab
	buffered int
}

type batchOp struct {
	pendingPut
	deletes bool
}

// NewBatch starts a batch.
func (s *Store) NewBatch() *Batch {
	b := &Batch{store: s, batchState: &batchState{ops: map[string]*batchOp{}}}
	b.staged.L = &b.mu
	// Boxo drops a batch without a word after a failed put.
	runtime.AddCleanup(b, func(state *batchState) { go state.discard() }, b.batchState)
	return b
}

func (b *Batch) gate() gate { return gate{b.store, b} }

// Put is [Store.Put], at Commit.
func (b *Batch) Put(ctx context.Context, data []byte, opts ...PutOption) (cid.Cid, error) {
	return b.gate().put(ctx, data, opts)
}

// PutReader is [Store.PutReader], at Commit. It reads r now.
func (b *Batch) PutReader(ctx context.Context, r io.Reader, opts ...PutOption) (cid.Cid, error) {
	return b.gate().putReader(ctx, r, opts)
}

// PutBlock is [Store.PutBlock], at Commit. It checks data now.
func (b *Batch) PutBlock(ctx context.Context, c cid.Cid, data []byte) error {
	return b.gate().putBlock(ctx, c, data)
}

// PutBlockReader is [Store.PutBlockReader], at Commit. It reads and checks r now.
func (b *Batch) PutBlockReader(ctx context.Context, c cid.Cid, r io.Reader) error {
	return b.gate().putBlockReader(ctx, c, r)
}

// Delete is [Store.Delete], at Commit.
func (b *Batch) Delete(_ context.Context, c cid.Cid) error {
	id, err := b.store.layout.idOfCID(c)
	if err != nil {
		return nil //nolint:nilerr // it cannot be there
	}
	return b.delete(id)
}

func (b *Batch) delete(id blockID) error {
	if err := b.store.writable(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.add(&batchOp{pendingPut{id: id}, true})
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

func (b *Batch) stage(ctx context.Context, r io.Reader, opaque bool) (backend.Staged, error) {
	source := &watchedReader{Reader: r}
	if _, cannotFail := r.(*bytes.Reader); !cannotFail {
		r = source
	}
	staged, err := b.store.stage(ctx, r, opaque)
	if err != nil && !source.failed {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reset()
		b.failure = fmt.Errorf("the batch was dropped: %w", err)
	}
	return staged, err
}

func (b *Batch) accept(ctx context.Context, id blockID, v value) (err error) {
	if err := b.store.writable(); err != nil {
		return err
	}
	op := &batchOp{pendingPut: newPendingPut(id, v)}
	if size := len(v.data); size >= stageAtOnceSize && size <= slabSize && b.store.durability == backend.Now && !b.store.traits.Remote {
		return b.stageInBackground(context.WithoutCancel(ctx), op)
	}
	if v.staged == nil {
		if kept, err := b.keepInMemory(op); kept || err != nil {
			return err
		}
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
	b.awaitStaging(b.store.traits.Parallelism)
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
			b.ops[key] = &batchOp{pendingPut: pendingPut{op.id, op.codecs, value{staged: staged}}}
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

// add needs the lock.
func (b *batchState) add(op *batchOp) error {
	if b.failure != nil {
		op.discard()
		return b.failure
	}
	key := op.id.keyText()
	if earlier := b.ops[key]; earlier != nil {
		earlier.discard()
		for _, codec := range earlier.codecs { // the block keeps each name that it was put under
			if !op.deletes && !slices.Contains(op.codecs, codec) {
				op.codecs = append(op.codecs, codec)
			}
		}
	}
	b.ops[key] = op
	return nil
}

// Commit applies the batch and empties it. It is not atomic: after an error or
// a crash, some of the calls may have taken effect.
func (b *Batch) Commit(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.reset()
	b.awaitStaging(0)
	if b.failure != nil {
		return b.failure
	}
	s := b.store
	var (
		puts    = make([]pendingPut, 0, len(b.ops))
		deletes []blockID
	)
	for _, op := range b.ops {
		if op.deletes {
			deletes = append(deletes, op.id)
		} else {
			puts = append(puts, op.pendingPut)
		}
	}
	if len(deletes) > 0 { // first, as they may make the room that the puts need
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.remove(ctx, deletes, s.durability); err != nil || len(puts) == 0 {
			return err
		}
	}
	return s.write(ctx, puts)
}

// Discard empties the batch.
func (b *Batch) Discard() { b.discard() }

func (b *batchState) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(0)
	b.reset()
}

// reset needs the lock.
func (b *batchState) reset() {
	for _, op := range b.ops {
		op.discard()
	}
	for _, buf := range b.slabs {
		slabs.Put(buf)
	}
	b.ops, b.failure = map[string]*batchOp{}, nil
	b.slabs, b.free, b.buffered = nil, nil, 0
}

// look calls use with the batch's own value for a block. It returns false if
// the batch says nothing of the block, and ErrNotFound if it deletes it.
func (b *Batch) look(id blockID, use func(value) error) (decided bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(0)
	switch op := b.ops[id.keyText()]; {
	case b.failure != nil:
		return true, b.failure
	case op == nil:
		return false, nil
	case op.deletes:
		return true, ErrNotFound
	default:
		return true, use(op.value)
	}
}

func (b *Batch) get(ctx context.Context, id blockID) (data []byte, err error) {
	decided, err := b.look(id, func(v value) error {
		if v.staged == nil {
			data = append([]byte{}, v.data...)
			return nil
		}
		if v.size() > backend.MaxRead {
			return ErrTooLarge
		}
		file, err := v.staged.Open()
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		data = make([]byte, v.size())
		if _, err := io.ReadFull(file, data); err != nil {
			return err
		}
		if d, ok := b.store.checkable(id); ok && !d.matches(data) {
			return fmt.Errorf("%w: the staged copy of %s does not match its hash", ErrCorrupt, id.cid())
		}
		return nil
	})
	if !decided {
		return b.store.get(ctx, id)
	} else if err != nil {
		return nil, err
	}
	return data, nil
}

func (b *Batch) size(ctx context.Context, id blockID) (size int64, err error) {
	decided, err := b.look(id, func(v value) error {
		size = v.size()
		return nil
	})
	if !decided {
		return b.store.size(ctx, id)
	}
	return size, err
}
