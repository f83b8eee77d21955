package flatfs_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs"
)

func TestBatchIsSeenOnlyByItselfUntilCommit(t *testing.T) {
	kept, doomed, small, staged := newBlock(0, 10), newBlock(1, 10), newBlock(2, 10), newBlock(3, 100<<10)
	everywhere(t, func(r rig) {
		s, other := r.openWith(flatfs.Options{Sync: true}), r.open()
		r.put(s, kept, doomed)
		batch := keyBatch(s)
		for _, b := range []block{kept, small, staged} {
			r.ok(batch.Put(ctx, b.key(), b.data))
		}
		r.ok(batch.Delete(ctx, doomed.key()))
		r.ok(errorOf(batch.Has(ctx, staged.key()))) // which waits for the staging
		equal(r, "staged files", len(r.stagedFiles()), 1)

		for _, b := range []block{kept, small, staged} {
			clear(must(batch.Get(ctx, b.key()))) // the caller's own copy
			equal(r, "Get", string(must(batch.Get(ctx, b.key()))), string(b.data))
			equal(r, "GetSize", must(batch.GetSize(ctx, b.key())), len(b.data))
			equal(r, "Has", must(batch.Has(ctx, b.key())), true)
		}
		r.lacksKey(batch, doomed.key())
		sameSet(r, "the batch's keys", listedKeys(batch), keysOf(kept, small, staged)...)
		for _, view := range []*flatfs.Store{s, other} {
			r.lacks(view, small, staged)
			r.lists(view, kept, doomed)
		}

		r.ok(batch.Commit(ctx))
		r.holds(other, kept, small, staged)
		r.hasFiles(kept, small, staged)
	})
}

func TestBatchStartsAfreshAfterCommitAndDiscard(t *testing.T) {
	first, second, staged := newBlock(0, 10), newBlock(1, 10), newBlock(2, 100<<10)
	everywhere(t, func(r rig) {
		s := r.openWith(flatfs.Options{Sync: true})
		batch := keyBatch(s)
		r.ok(batch.Commit(ctx))
		r.ok(errors.Join(batch.Put(ctx, first.key(), first.data), batch.Commit(ctx), s.Delete(ctx, first.cid)))
		r.ok(errors.Join(batch.Put(ctx, second.key(), second.data), batch.Commit(ctx)))
		r.ok(errors.Join(batch.Put(ctx, staged.key(), staged.data), batch.Put(ctx, staged.key(), staged.data)))
		r.ok(errors.Join(batch.Delete(ctx, second.key()), batch.Discard(ctx)))
		sameSet(r, "staged files", r.stagedFiles())
		r.ok(batch.Commit(ctx))
		r.hasFiles(second)
	})
}

func TestBatchOutlivesABadValueOrSource(t *testing.T) {
	good, large := newBlock(0, 10), newBlock(1, mebibyte+10)
	everywhere(t, func(r rig) {
		batch := r.open().NewBatch()
		r.put(batch, good)
		fails(r, batch.PutBlock(ctx, good.cid, large.data), flatfs.ErrMismatch)
		fails(r, batch.PutBlockReader(ctx, good.cid, bytes.NewReader(large.data)), flatfs.ErrMismatch)
		broken := io.MultiReader(bytes.NewReader(large.data), iotest.ErrReader(io.ErrClosedPipe))
		fails(r, errorOf(batch.PutReader(ctx, broken)), io.ErrClosedPipe)
		sameSet(r, "staged files", r.stagedFiles())
		r.ok(batch.Commit(ctx))
		r.hasFiles(good)
	})
}

// Boxo calls neither Commit nor Discard after a failed put.
func TestBatchFreesItsSpaceWhenTheBackendFails(t *testing.T) {
	full := errors.New("no space left")
	blocks := newBlocks(3, 100<<10)
	everywhere(t, func(r rig) {
		var failure error
		s := r.hook(func(string, string) error { return failure }).openWith(flatfs.Options{Sync: true})
		batch := keyBatch(s)
		r.ok(batch.Put(ctx, blocks[0].key(), blocks[0].data))
		r.ok(errorOf(batch.Has(ctx, blocks[0].key()))) // which waits for the staging
		failure = full
		large := newBlock(9, 2<<20) // too large to be staged in the background
		fails(r, batch.Put(ctx, large.key(), large.data), full)
		failure = nil
		sameSet(r, "staged files", r.stagedFiles())

		// What was dropped must not pass for stored.
		fails(r, batch.Put(ctx, blocks[2].key(), blocks[2].data), full)
		fails(r, batch.Delete(ctx, blocks[2].key()), full)
		fails(r, errorOf(batch.Get(ctx, blocks[0].key())), full)
		fails(r, errorOf(entries(batch, query.Query{})), full)
		fails(r, batch.Commit(ctx), full)
		r.ok(errors.Join(batch.Put(ctx, blocks[2].key(), blocks[2].data), batch.Commit(ctx)))
		r.hasFiles(blocks[2])

		// A failure in the background shows at the next call.
		failure = full
		r.ok(batch.Put(ctx, blocks[1].key(), blocks[1].data))
		fails(r, batch.Commit(ctx), full)
		failure = nil
		r.hasFiles(blocks[2])
	})
}

func TestForgottenBatchIsCleanedUp(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.openWith(flatfs.Options{Sync: true})
		batch := s.NewBatch()
		r.put(batch, newBlock(0, 2<<20))
		equal(r, "staged files", len(r.stagedFiles()), 1)
		runtime.KeepAlive(batch)
		eventually(r, "the staged file is removed", func() bool {
			runtime.GC()
			return len(r.stagedFiles()) == 0
		})
	})
}

func TestCloseDiscardsOpenBatches(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.openWith(flatfs.Options{Sync: true})
		batch := s.NewBatch()
		r.put(batch, newBlock(0, 100<<10), newBlock(1, 10))
		r.ok(s.Close())
		sameSet(r, "staged files", r.stagedFiles())
		fails(r, batch.Commit(ctx), flatfs.ErrClosed)
		r.hasFiles()
	})
}

func TestBatchDoesNotServeADamagedStagedValue(t *testing.T) {
	everywhere(t, func(r rig) {
		batch, b := keyBatch(r.openWith(flatfs.Options{Sync: true})), newBlock(0, 100<<10)
		r.ok(batch.Put(ctx, b.key(), b.data))
		r.ok(errorOf(batch.Get(ctx, b.key()))) // which waits for the staging
		r.ok(os.WriteFile(r.stagedFiles()[0], make([]byte, len(b.data)), 0o600))
		fails(r, errorOf(batch.Get(ctx, b.key())), flatfs.ErrCorrupt)
	})
}
