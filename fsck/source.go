package fsck

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/block"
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
			next, err := car.Next()
			if err == io.EOF { //nolint:errorlint // a wrapped one is a CAR cut short
				return nil
			} else if err != nil {
				return err
			}
			if err := offer(next.CID, next.Size, next); err != nil {
				return err
			}
		}
		return ctx.Err()
	}, nil
}

// FromStore looks the blocks up in another store.
func FromStore(store *flatfs.Store) Source {
	return func(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
		return parallel.Each(len(wanted), store.Backend().Traits().Workers(), func(i int) error {
			blob, err := store.Open(ctx, wanted[i])
			if errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) {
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
func (r *repair) fromItself(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
	codecs, checker := []uint64{cid.Raw}, block.NewChecker(r.backend, true)
	if r.layout.Format == flatfs.CASL {
		_, _ = r.codecs.Load(ctx) // a dry run has not rebuilt the table
		codecs = r.codecs.Known()
	}
	namer, err := layout.NewNamer(r.layout)
	if err != nil {
		return err
	}
	return parallel.Each(len(wanted), r.backend.Traits().Workers(), func(i int) error {
		hash := wanted[i].Hash()
		for _, path := range namer.Paths(hash, codecs...) {
			if file, err := checker.Open(ctx, path, hash); err == nil {
				return errors.Join(offer(wanted[i], file.Size(), file), file.Close())
			}
		}
		return ctx.Err()
	})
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
