package flatfs_test

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// eachWithItsOwnCodec gives blocks the codecs from privateCodec up.
func eachWithItsOwnCodec(count int) []block {
	blocks := newBlocks(count, 10)
	for i := range blocks {
		blocks[i] = blocks[i].as(privateCodec + uint64(i))
	}
	return blocks
}

func TestManyCodecsNeitherFillNorSlowAStore(t *testing.T) {
	blocks := eachWithItsOwnCodec(1100)
	inFormat(t, flatfs.CASL, func(r rig) {
		var calls atomic.Int64
		counted := r.hook(func(string, string) error { calls.Add(1); return nil })
		cost := func(b block) int64 {
			calls.Store(0)
			s := counted.open()
			equal(r, "Has", must(s.Has(ctx, b.cid)), false)
			r.put(s, b)
			r.ok(s.Delete(ctx, b.cid))
			return calls.Load()
		}
		s := r.open()
		before := cost(newBlock(-1, 10))

		batch := s.NewBatch()
		r.put(batch, blocks...)
		r.ok(batch.Commit(ctx))
		if after := cost(newBlock(-2, 10)); after >= 2*before {
			r.Errorf("an open, a miss, a put and a delete took %d calls, and now take %d", before, after)
		}

		late, git := newBlock(-3, 10).as(0x7777), newBlock(-4, 10).as(cid.GitRaw)
		equal(r, "Path", must(s.Path(ctx, late.cid)), r.name(late.as(cid.Raw)))
		equal(r, "the CID", must(s.Put(ctx, late.data, flatfs.WithCodec(0x7777))), late.cid)
		r.put(s, git)
		s = r.open()
		equal(r, "a codec with no room", must(s.Path(ctx, late.cid)), r.name(late.as(cid.Raw)))
		equal(r, "a familiar codec", must(s.Stat(ctx, git.cid)).Path, r.name(git))
		r.holds(s, append(blocks, late, git)...)
		r.lists(s, append(blocks, late, git)...)
		r.ok(s.Delete(ctx, late.cid))
		r.lacks(s, late)
	})
}

func TestRacingStoresKeepToTheCodecLimit(t *testing.T) {
	blocks := eachWithItsOwnCodec(12)
	inFormat(t, flatfs.CASL, func(r rig) {
		var group sync.WaitGroup
		for _, b := range blocks {
			s := r.open()
			group.Go(func() {
				if err := s.PutBlock(ctx, b.cid, b.data); err != nil {
					r.Error(err)
				}
			})
		}
		group.Wait()
		r.holds(r.open(), blocks...)
		equal(r, "records", len(must(os.ReadDir(r.path(".codecs")))), 4)
	})
}

func TestABatchGivesTheRawNameOnce(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s, recorded, b := r.open(), eachWithItsOwnCodec(4), newBlock(-1, 10)
		r.put(s, recorded...)
		batch := s.NewBatch()
		r.put(batch, b.as(0x7777), b, b.as(0x7778), b.as(cid.DagCBOR))
		r.ok(batch.Commit(ctx))
		r.hasFiles(append(recorded, b, b.as(cid.DagCBOR))...)
	})
}

func TestAStoreWithALongCodecRecordStillWorks(t *testing.T) {
	blocks := eachWithItsOwnCodec(1020)
	inFormat(t, flatfs.CASL, func(r rig) {
		r.open()
		for i, b := range blocks {
			r.write(fmt.Sprint(".codecs/", i+1), fmt.Appendf(nil, "%#x\n", b.cid.Type()))
		}
		r.plant(blocks[0], blocks[1019])
		s, late := r.open(), newBlock(-1, 10).as(0x7777)
		r.put(s, late, blocks[500])
		r.hasFiles(blocks[0], blocks[500], blocks[1019], late.as(cid.Raw))
		r.holds(r.open(), blocks[0], blocks[500], blocks[1019], late)
	})
}

func TestForeignTreesMayHaveAnyNumberOfCodecs(t *testing.T) {
	blocks := eachWithItsOwnCodec(1100)
	last := blocks[len(blocks)-1]
	inFormat(t, flatfs.CASL, func(r rig) {
		r.plant(blocks...)
		unmarked := r.open()
		r.holds(unmarked, blocks[0], last)

		name, marker, _ := r.layout.Marker()
		r.write(name, marker)
		s := r.open()
		equal(r, "blocks listed", len(must(collect(s.Blocks(ctx)))), len(blocks))
		r.holds(s, blocks[0], last)
		r.flip(last)
		r.put(s, last)
		r.hasFiles(blocks...)
	})
}
