package fsck

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Source offers copies of the wanted blocks, by multihash. It may offer others
// too, and from several goroutines. Repair checks each copy before it uses it.
type Source func(ctx context.Context, wanted []cid.Cid, offer func(c cid.Cid, size int64, r io.Reader) error) error

// FromCAR reads a CAR's header now, and its blocks once, if any is wanted.
func FromCAR(r io.Reader) (Source, error) {
	car, err := dag.NewCARReader(r)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, _ []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
		for ctx.Err() == nil {
			block, err := car.Next()
			if err == io.EOF { //nolint:errorlint // a wrapped one is a CAR cut short
				return nil
			} else if err != nil {
				return err
			}
			if err := offer(block.CID, block.Size, block); err != nil {
				return err
			}
		}
		return ctx.Err()
	}, nil
}

// FromStore looks the blocks up in another store.
func FromStore(store *flatfs.Store) Source {
	return fromStore(store, func(err error) bool { return errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) })
}

func fromStore(store *flatfs.Store, skip func(error) bool) Source {
	return func(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
		return parallel.Each(len(wanted), store.Backend().Traits().Workers(), func(i int) error {
			blob, err := store.Open(ctx, wanted[i])
			if err != nil && skip(err) {
				return ctx.Err()
			} else if err != nil {
				return err
			}
			defer func() { _ = blob.Close() }()
			return offer(wanted[i], blob.Size(), blob)
		})
	}
}

// fromItself offers the blocks that the store being repaired has under another name, such as another codec's.
func fromItself(b backend.Backend, l flatfs.Layout) Source {
	return func(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
		store, err := open(ctx, withMarker{b, l})
		if err != nil {
			return ctx.Err() // a dry run has not rebuilt the codec table
		}
		defer func() { _ = store.Close() }()
		return fromStore(store, func(error) bool { return true })(ctx, wanted, offer)
	}
}

// withMarker shows a store with the marker that it should have, and no other.
type withMarker struct {
	backend.Backend
	layout flatfs.Layout
}

func (w withMarker) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	switch path {
	case layout.MarkerFiles[w.layout.Format]:
		_, content, err := w.layout.Marker()
		return content, err
	case flatfs.ShardingFile, flatfs.CASLFile:
		return nil, backend.ErrNotFound
	}
	return w.Backend.Read(ctx, path, limit)
}

// wellKnown offers the blocks that need no backup: the empty one, and UnixFS's
// empty directory and file. The directory is the MFS root of a node that never used
// MFS, and Kubo does not start without it.
func wellKnown(_ context.Context, _ []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
	for _, data := range []string{"", "\x0a\x02\x08\x01", "\x0a\x04\x08\x02\x18\x00"} {
		c, err := cid.V0Builder{}.Sum([]byte(data))
		if err == nil {
			err = offer(c, int64(len(data)), strings.NewReader(data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
