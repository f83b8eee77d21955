package flatfs

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// Batch collects puts and deletes that no one else sees until Commit. They are
// those of a [Store], and read and check their values at once. The last
// call for a block wins, unless it is refused with [ErrCollision]. It keeps up to
// 16 MiB of values, and about 250 bytes for each block, in memory. It is safe for
// concurrent use, and can be used again after Commit or Discard.
//
// A refused key or value, a source that fails and a cancelled call all leave the
// batch as it was. If the back end fails, as on a full disk, the batch frees what
// it holds and fails until Commit or Discard. The first call to fail may be a
// later one than the put that was the cause.
type Batch struct {
	writer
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

	buffers  []*block.Buffer
	free     []byte // of the last buffer
	buffered int
}

type batchOp struct {
	pendingPut
	deletes bool
	// afterDelete is a put that may collide, of a block that the batch deletes first.
	afterDelete bool
}

// NewBatch starts a batch.
func (s *Store) NewBatch() *Batch {
	b := &Batch{batchState: &batchState{ops: map[string]*batchOp{}}}
	b.writer = writer{s, b}
	b.staged.L = &b.mu
	// Boxo drops a batch after a failed put, and does not discard it.
	runtime.AddCleanup(b, func(state *batchState) { go state.discard() }, b.batchState)
	return b
}

func (b *Batch) delete(_ context.Context, id layout.ID) error {
	if err := b.store.writable(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.add(&batchOp{pendingPut: pendingPut{id: id}, deletes: true})
}

// add needs the lock.
func (b *batchState) add(op *batchOp) error {
	if b.failure != nil {
		op.Discard()
		return b.failure
	}
	key := op.id.Key()
	if earlier := b.ops[key]; earlier != nil {
		if op.fingerprint != nil {
			if !earlier.deletes && *earlier.fingerprint != *op.fingerprint {
				op.Discard()
				return collision(op.id, "this batch")
			}
			op.afterDelete = earlier.deletes || earlier.afterDelete
		}
		earlier.Discard()
		if !op.deletes { // the block keeps each name that it was put under
			op.codecs = earlier.codecs
			if op.id.HasCodec && !slices.Contains(op.codecs, op.id.Codec) {
				op.codecs = append(op.codecs, op.id.Codec)
			}
		}
	}
	b.ops[key] = op
	return nil
}

// Commit applies the batch and empties it. It is not atomic: after an error or
// a crash, some of the calls may have taken effect. If ctx ends it, the batch
// keeps all its calls for another Commit. A put that collides with a stored block
// is left out, and Commit fails with [ErrCollision] once the rest are stored.
func (b *Batch) Commit(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(0)
	err := b.failure
	if err == nil {
		if err = b.apply(ctx); cancelled(ctx, err) {
			return err
		}
	}
	b.reset()
	return err
}

// apply needs the lock.
func (b *Batch) apply(ctx context.Context) error {
	s := b.store
	var (
		puts    = make([]pendingPut, 0, len(b.ops))
		deletes []layout.ID
	)
	for _, op := range b.ops {
		if op.deletes || op.afterDelete {
			deletes = append(deletes, op.id)
		}
		if !op.deletes {
			puts = append(puts, op.pendingPut)
		}
	}
	if len(deletes) > 0 { // first, as they may make the room that the puts need
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.names.remove(ctx, deletes, s.durability); err != nil || len(puts) == 0 {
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
		op.Discard()
	}
	for _, buf := range b.buffers {
		buf.Release()
	}
	b.ops, b.failure = map[string]*batchOp{}, nil
	b.buffers, b.free, b.buffered = nil, nil, 0
}
