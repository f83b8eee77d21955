package flatfs_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/layout"
)

// privateCodec is in no table, and takes four bytes.
const privateCodec = 0x300001

// someCodecs has one of each kind that a lookup treats differently.
var someCodecs = []uint64{cid.Raw, cid.DagProtobuf, cid.DagCBOR, cid.DagJSON, cid.DagJOSE, 0, privateCodec}

func (b block) underEachCodec() (names []block) {
	for _, codec := range someCodecs {
		names = append(names, b.as(codec))
	}
	return names
}

func TestABlockIsFoundUnderAnyCodec(t *testing.T) {
	everywhere(t, func(r rig) {
		s, openedEarlier := r.open(), r.open()
		for i, codec := range someCodecs {
			b := newBlock(i, 10).as(codec)
			r.lacks(openedEarlier, b)
			r.put(s, b)
			r.hasFiles(b)
			for _, view := range []*flatfs.Store{s, openedEarlier, r.open()} {
				r.holds(view, b.as(cid.Raw), b.as(0x7777), block{cid.NewCidV0(b.cid.Hash()), b.data}, b)
				equal(r, "Path", must(view.Path(ctx, b.as(0x7777).cid)), r.name(b))
				r.lists(view, b)
			}
			r.ok(s.Datastore().Delete(ctx, b.key()))
		}
	})
}

func TestCIDv0IsStoredAsItsV1(t *testing.T) {
	everywhere(t, func(r rig) {
		b := newBlock(0, 10)
		r.put(r.open(), block{cid.NewCidV0(b.cid.Hash()), b.data})
		r.hasFiles(b.as(cid.DagProtobuf))
	})
}

func TestPutByKeyAddsNoSecondName(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		for _, writer := range []string{"Datastore.Put", "Datastore.Batch"} {
			r.sub(writer, func(r rig) {
				s, openedEarlier := r.open(), r.open()
				var blocks []block
				for i, codec := range someCodecs {
					b := newBlock(i, 10).as(codec)
					r.put(s, b)
					r.flip(b)
					r.ok(writers[writer](openedEarlier, b))
					blocks = append(blocks, b)
					r.hasFiles(blocks...)
				}
			})
		}
	})
}

func TestEachCodecGetsALinkAndTheBlockIsListedOnce(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s, openedEarlier := r.open(), r.open()
		names := newBlock(0, 10).underEachCodec()
		for i := range names { // backwards, so that the name to list keeps changing
			r.put(s, names[len(names)-1-i])
			r.lists(s, names[0])
		}
		r.lists(openedEarlier, names[0])
		r.hasFiles(names...)
		equal(r, "names listed", len(must(collect(s.All(ctx)))), len(names))
		for _, b := range names {
			equal(r, "linked", os.SameFile(must(os.Stat(r.path(r.name(b)))), must(os.Stat(r.path(r.name(names[0]))))), true)
		}
	})
}

func TestDeleteRemovesEveryName(t *testing.T) {
	b := newBlock(0, 10)
	inFormat(t, flatfs.CASL, func(r rig) {
		for name, remove := range map[string]func(*flatfs.Store) error{
			"by key": func(s *flatfs.Store) error { return s.Datastore().Delete(ctx, b.key()) },
			"by CID": func(s *flatfs.Store) error { return s.Delete(ctx, b.as(0x7777).cid) },
			"in a batch": func(s *flatfs.Store) error {
				batch := keyBatch(s)
				return errors.Join(batch.Delete(ctx, b.key()), batch.Commit(ctx))
			},
		} {
			r.sub(name, func(r rig) {
				openedEarlier := r.open()
				r.put(r.open(), b.underEachCodec()...)
				r.ok(remove(openedEarlier))
				r.hasFiles()
			})
		}
	})
}

func TestBatchKeepsEveryCodecOfABlock(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		batch := r.open().NewBatch()
		kept, redone := newBlock(0, 10), newBlock(1, 10)
		r.put(batch, kept.underEachCodec()...)
		r.put(batch, redone.as(cid.DagCBOR))
		r.ok(batch.Delete(ctx, redone.cid))
		r.put(batch, redone.as(cid.DagJSON))
		r.ok(batch.Commit(ctx))
		r.hasFiles(append(kept.underEachCodec(), redone.as(cid.DagJSON))...)
	})
}

func TestPutHealsEveryLinkedName(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s, names := r.open(), newBlock(0, 10).underEachCodec()
		r.put(s, names...)
		for _, write := range writers {
			for _, b := range names {
				r.flip(b)
			}
			r.refuses(s, names[1])
			r.ok(write(s, names[2]))
			r.hasFiles(names...)
		}
	})
}

func TestDamageUnderAnotherCodecIsNotAbsence(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s := r.open()
		for i, codec := range someCodecs {
			b := newBlock(i, 10).as(codec)
			r.put(s, b)
			r.flip(b)
			r.refuses(s, b.as(cid.DagCBOR))
		}
	})
}

func TestLastUncheckedValueWinsUnderEveryName(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s, openedEarlier := r.open(), r.openWith(flatfs.Options{SkipVerify: true})
		old, latest := unverifiable(multihash.KECCAK_224, 28, "old"), unverifiable(multihash.KECCAK_224, 28, "new")
		r.put(s, old.as(privateCodec))
		r.put(openedEarlier, latest.as(cid.DagCBOR))
		r.hasFiles(latest.as(privateCodec), latest.as(cid.DagCBOR))
	})
}

func TestAMissScansNoDirectory(t *testing.T) {
	everywhere(t, func(r rig) {
		r.put(r.open(), newBlock(0, 10).underEachCodec()...)
		var calls []string
		s := r.hook(func(call, _ string) error { calls = append(calls, call); return nil }).open()
		equal(r, "Has", must(s.Has(ctx, newBlock(1, 10).cid)), false)
		equal(r, "listed to open or to look", slices.Contains(calls, "List"), false)
		calls = nil
		r.ok(errorOf(s.Get(ctx, newBlock(0, 10).cid)))
		equal(r, "calls for a hit", strings.Join(calls, " "), "Read")
	})
}

func TestForeignTreeOpensWithAllItsCodecs(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		r.layout.Extension = ".data"
		var blocks []block
		for i, codec := range someCodecs {
			blocks = append(blocks, newBlock(i, 10).as(codec))
		}
		r.plant(blocks...)
		r.changesNothing(func() {
			s := must(r.try(flatfs.Options{}))
			r.holds(s, blocks...)
			r.lists(s, blocks...)
			r.ok(s.Close())
		})
		s := r.open()
		r.ok(errors.Join(s.Mark(ctx), s.Mark(ctx)))
		equal(r, "marked", must(flatfs.Detect(ctx, s.Backend())).Marked, true)
		r.holds(r.open(), blocks...) // by the record, now that the names are not read
	})
}

func TestForeignNamesAddedToAMarkedStore(t *testing.T) {
	familiar, strange, announced := newBlock(0, 10).as(cid.DagJOSE), newBlock(1, 10).as(privateCodec), newBlock(2, 10).as(0x7777)
	inFormat(t, flatfs.CASL, func(r rig) {
		s := r.open()
		r.plant(familiar, strange, announced)
		r.ok(layout.NewCodecTable(r.open().Backend()).Record(ctx, 0x7777))
		r.holds(s, announced)
		equal(r, "Has by the true name", must(s.Has(ctx, familiar.cid)) && must(s.Has(ctx, strange.cid)), true)

		r.lists(s, familiar, strange, announced)
		r.holds(s, familiar, strange) // whatever was listed can be found
		r.ok(s.Scrub(ctx))
		r.holds(r.open(), familiar, strange)
	})
}

func TestStoresRecordCodecsAtOnce(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		blocks := newBlocks(8, 10)
		var group sync.WaitGroup
		for i, b := range blocks {
			s := r.open()
			group.Go(func() {
				if err := s.PutBlock(ctx, b.as(privateCodec+uint64(i/2)).cid, b.data); err != nil {
					r.Error(err)
				}
			})
		}
		group.Wait()
		r.holds(r.open(), blocks...)
		equal(r, "records", len(must(os.ReadDir(r.path(".codecs")))), 4)
	})
}

func TestCodecRecordAsPeopleLeaveIt(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		b := newBlock(0, 10).as(0x7abc)
		s := r.open()
		r.plant(b)
		for _, text := range []string{"0x7abc", "\ufeff0X7ABC\r\n", "31420\n"} {
			r.write(".codecs/1", []byte(text))
			r.holds(r.open(), b)
		}
		r.ok(os.Mkdir(r.path(".codecs/2"), 0o755))
		fails(r, s.PutBlock(ctx, b.as(privateCodec).cid, b.data), nil, r.path(".codecs/2"))
		r.write(".codecs/1", []byte("dag-jose"))
		fails(r, errorOf(r.try(flatfs.Options{})), flatfs.ErrBadMarker, r.path(".codecs/1"))
	})
}

func TestListingKeepsABlockThatGainsAName(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s, blocks := r.open(), newBlocks(100, 10)
		for _, b := range blocks {
			r.put(s, b.as(cid.DagJSON))
		}
		seen := map[string]bool{}
		for c, err := range s.Blocks(ctx) {
			r.ok(err)
			if len(seen) == 0 {
				time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
				r.put(r.open(), blocks...)        // mostly into directories that the listing will not see
			}
			seen[string(c.Hash())] = true
		}
		equal(r, "blocks listed", len(seen), len(blocks))
	})
}

// pausedAt runs first until it is about to make its nth such call, and then runs
// second beside it, for as long as that could need if nothing held it back.
func (r rig) pausedAt(call string, nth int, first, second func(*flatfs.Store)) *flatfs.Store {
	var (
		s     *flatfs.Store
		mu    sync.Mutex
		count int
		done  = make(chan struct{})
	)
	s = r.hook(func(made, _ string) error {
		mu.Lock()
		if made == call && s != nil { // not while the store is made
			count++
		}
		pause := made == call && count == nth
		mu.Unlock()
		if pause {
			go func() { second(s); close(done) }()
			select {
			case <-done:
			case <-time.After(200 * time.Millisecond):
			}
		}
		return nil
	}).open()
	first(s)
	if count < nth {
		r.Fatalf("%s was called %d times, not %d", call, count, nth)
	}
	<-done
	return s
}

func TestLookupNeverSeesHalfADelete(t *testing.T) {
	b := newBlock(0, 10)
	inFormat(t, flatfs.CASL, func(r rig) {
		r.put(r.open(), b, b.as(cid.DagCBOR))
		r.ok(os.Remove(r.path(r.name(b))))
		r.flip(b.as(cid.DagCBOR))
		r.plant(b) // healthy, and removed first
		var err error
		r.pausedAt("Remove", 2,
			func(s *flatfs.Store) { r.ok(s.Delete(ctx, b.cid)) },
			func(s *flatfs.Store) { _, err = s.Get(ctx, b.cid) })
		equal(r, "Get", err, flatfs.ErrNotFound)
	})
}

func TestDeleteNeverSplitsAPutOfSeveralNames(t *testing.T) {
	b := newBlock(0, 10)
	inFormat(t, flatfs.CASL, func(r rig) {
		var (
			seen bool
			err  error
		)
		s := r.pausedAt("Write", 2, func(s *flatfs.Store) {
			batch := s.NewBatch()
			r.put(batch, b, b.as(cid.DagJSON))
			r.ok(batch.Commit(ctx))
		}, func(s *flatfs.Store) {
			seen, err = must(s.Has(ctx, b.cid)), s.Delete(ctx, b.cid)
		})
		r.ok(err)
		equal(r, "the put came before the delete", seen, true)
		r.lacks(s, b)
	})
}
