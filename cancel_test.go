package flatfs_test

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/caslfs/flatfs"
)

// cancelOnRead is an empty source that cancels a context when it is reached.
type cancelOnRead context.CancelFunc

func (cancel cancelOnRead) Read([]byte) (int, error) {
	cancel()
	return 0, io.EOF
}

func TestBatchOutlivesACancelledCall(t *testing.T) {
	small, staged, doomed, large := newBlock(0, 10), newBlock(1, 2*mebibyte), newBlock(2, 10), newBlock(3, 17*mebibyte)
	cancelledAt := func(offset int) (context.Context, io.Reader) {
		ctx, cancel := context.WithCancel(ctx)
		return ctx, io.MultiReader(bytes.NewReader(large.data[:offset]), cancelOnRead(cancel), bytes.NewReader(large.data[offset:]))
	}
	calls := map[string]func(*flatfs.Batch) error{
		"PutReader": func(b *flatfs.Batch) error { return errorOf(b.PutReader(cancelledAt(2 * mebibyte))) },
		"PutBlockReader": func(b *flatfs.Batch) error {
			ctx, source := cancelledAt(2 * mebibyte)
			return b.PutBlockReader(ctx, large.cid, source)
		},
		"Put that is staged": func(b *flatfs.Batch) error { return errorOf(b.Put(cancelled(), large.data)) },
		"Commit":             func(b *flatfs.Batch) error { return b.Commit(cancelled()) },
	}
	everywhere(t, func(r rig) {
		for name, call := range calls {
			r.sub(name, func(r rig) {
				s := r.open()
				r.put(s, doomed)
				batch := s.NewBatch()
				r.put(batch, small)
				r.ok(batch.PutBlockReader(ctx, staged.cid, bytes.NewReader(staged.data)))
				r.ok(batch.Delete(ctx, doomed.cid))
				fails(r, call(batch), context.Canceled)
				r.ok(batch.Commit(ctx))
				r.hasFiles(small, staged)
				sameSet(r, "staged files", r.stagedFiles())
			})
		}
	})
}
