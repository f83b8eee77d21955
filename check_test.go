package flatfs_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// refuses checks that a damaged block gives no byte, does not look absent, and is not reported present.
func (r rig) refuses(s *flatfs.Store, b block) {
	r.Helper()
	for name, read := range readers {
		data, err := read(s, b)
		if len(data) > 0 || !errors.Is(err, flatfs.ErrCorrupt) || errors.Is(err, flatfs.ErrNotFound) {
			r.Fatalf("%s of the damaged %s: %d bytes, error %v", name, b.cid, len(data), err)
		}
	}
	equal(r, "Has", must(s.Has(ctx, b.cid)), false)
	equal(r, "Datastore.Has", must(s.Datastore().Has(ctx, b.key())), false)
	fails(r, errorOf(s.Datastore().GetSize(ctx, b.key())), flatfs.ErrCorrupt)
}

func TestEveryPutHealsEveryKindOfDamage(t *testing.T) {
	b, other := newBlock(0, 2000), newBlock(1, 2000)
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, b, other)
		r.holds(s, b, other)
		for _, damaged := range [][]byte{nil, b.data[:1999], append(b.data[:2000:2000], 0), make([]byte, 2000), other.data} {
			for _, write := range writers {
				r.write(r.name(b), damaged)
				r.refuses(s, b)
				r.ok(write(s, b))
				equal(r, "Has after healing", must(s.Has(ctx, b.cid)), true)
				r.holds(s, b)
			}
		}
	})
}

func TestDamageHealedByAnotherProcessIsForgotten(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.put(s, b)
		r.flip(b)
		r.refuses(s, b)
		r.put(r.open(), b)
		equal(r, "Has", must(s.Has(ctx, b.cid)), true)
	})
}

func TestCheckFindsDamageAndChangesNothing(t *testing.T) {
	everywhere(t, func(r rig) {
		s, blocks := r.open(), newBlocks(30, 10)
		r.put(s, blocks...)
		r.ok(errors.Join(s.Datastore().Check(ctx), s.Close()))
		r.flip(blocks[0])

		s = r.open()
		r.changesNothing(func() {
			fails(r, s.Datastore().Check(ctx), flatfs.ErrCorrupt, "1 of", r.path(r.name(blocks[0])))
		})
		equal(r, "Has after Check", must(s.Has(ctx, blocks[0].cid)), false)
		for _, b := range blocks[:25] {
			r.flip(b)
		}
		err := s.Check(ctx)
		fails(r, err, flatfs.ErrCorrupt, "25 of")
		equal(r, "files named", strings.Count(err.Error(), r.dir), 10)
		fails(r, s.Check(cancelled()), context.Canceled)
	})
}

func TestScrubRecountsAndKeepsDamagedBlocks(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 1000)
		empty := must(s.Usage(ctx)).Bytes
		r.plant(b)
		r.ok(s.Datastore().Scrub(ctx))
		equal(r, "usage", must(s.Usage(ctx)).Bytes, empty+1000)
		r.flip(b)
		fails(r, s.Datastore().Scrub(ctx), flatfs.ErrCorrupt, r.path(r.name(b)))
		equal(r, "size of the damaged file", must(os.Stat(r.path(r.name(b)))).Size(), 1000)
	})
}

func TestScrubHealsOneNameFromAnother(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s := r.open()
		small, large := newBlock(0, 10), newBlock(1, 5*mebibyte)
		names := []block{small, small.as(cid.DagJSON), large, large.as(cid.DagCBOR)}
		r.plant(names...)
		r.flip(names[0])
		r.flip(names[3])
		r.holds(s, names...)
		fails(r, s.Check(ctx), flatfs.ErrCorrupt, "2 of")
		r.ok(s.Scrub(ctx))
		r.hasFiles(names...)
	})
}
