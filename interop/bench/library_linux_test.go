package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/datastore/dshelp"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	stock "github.com/ipfs/go-ds-flatfs"
	pebbleds "github.com/ipfs/go-ds-pebble"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/blockstore"
	"github.com/caslfs/flatfs/internal/parallel"
)

var (
	ctx          = context.Background()
	librarySides = []string{theirs, oursFlatFS, oursCASL, pebbleSide}
)

// subject is one side's open store.
type subject struct {
	*testing.B
	datastore.Batching
	side string
}

func openSubject(b *testing.B, v volume, side string, sync bool) subject {
	var (
		dir   = filepath.Join(v.Dir, side)
		store datastore.Batching
		err   error
	)
	switch side {
	case theirs:
		store, err = stock.CreateOrOpen(dir, stock.IPFS_DEF_SHARD, sync)
	case pebbleSide:
		store, err = pebbleds.NewDatastore(dir, pebbleds.WithPebbleWriteOptions(&pebble.WriteOptions{Sync: sync}))
	default:
		layout := flatfs.Layout{Format: flatfs.Format(side)}
		ours, err := flatfs.OpenStore(ctx, dir, flatfs.Options{Create: true, Layout: layout, Sync: sync})
		must(b, err)
		store = ours.Datastore()
	}
	must(b, err)
	return subject{b, store, side}
}

func (s subject) ours() bool { return s.side == oursFlatFS || s.side == oursCASL }

// work is one row of the library's table.
type work struct {
	name        string
	target      float64
	count, size int
	// sync is the stores' setting; theirSync overrides it for go-ds-flatfs.
	sync, theirSync bool
	// stored puts the blocks first. With reuse the same ones serve every round.
	stored, reuse   bool
	cold, neighbour bool
	// before runs untimed on the open store.
	before, run func(subject, []block)
}

func put(s subject, all []block) {
	for _, b := range all {
		must(s, s.Put(ctx, b.key, b.data))
	}
}

func putThenSync(s subject, all []block) {
	put(s, all)
	must(s, s.Sync(ctx, datastore.NewKey("/")))
}

func inBatches(size int) func(subject, []block) {
	return func(s subject, all []block) {
		for some := range slices.Chunk(all, size) {
			batch, err := s.Batch(ctx)
			must(s, err)
			for _, b := range some {
				must(s, batch.Put(ctx, b.key, b.data))
			}
			must(s, batch.Commit(ctx))
		}
	}
}

func putFrom64(s subject, all []block) {
	must(s, parallel.Each(len(all), 64, func(i int) error { return s.Put(ctx, all[i].key, all[i].data) }))
}

func get(s subject, all []block) {
	for _, b := range all {
		_, err := s.Get(ctx, b.key)
		must(s, err)
	}
}

var lastSum [sha256.Size]byte

// getVerified makes the others do the hashing that ours does itself.
func getVerified(s subject, all []block) {
	for _, b := range all {
		data, err := s.Get(ctx, b.key)
		if must(s, err); !s.ours() {
			lastSum = sha256.Sum256(data)
		}
	}
}

func has(want bool) func(subject, []block) {
	return func(s subject, all []block) {
		for _, b := range all {
			if found, err := s.Has(ctx, b.key); found != want || err != nil {
				s.Fatalf("Has gave %v, %v", found, err)
			}
		}
	}
}

func getSize(s subject, all []block) {
	for _, b := range all {
		_, err := s.GetSize(ctx, b.key)
		must(s, err)
	}
}

func remove(s subject, all []block) {
	for _, b := range all {
		must(s, s.Delete(ctx, b.key))
	}
}

func list(keysOnly bool) func(subject, []block) {
	return func(s subject, all []block) {
		results, err := s.Query(ctx, query.Query{KeysOnly: keysOnly})
		must(s, err)
		count := 0
		for result, ok := results.NextSync(); ok; result, ok = results.NextSync() {
			if must(s, result.Error); !keysOnly && !s.ours() {
				lastSum = sha256.Sum256(result.Value)
			}
			count++
		}
		if must(s, results.Close()); count != len(all) {
			s.Fatalf("listed %d of %d", count, len(all))
		}
	}
}

func (s subject) blockstore() boxo.Blockstore {
	if ours, ok := s.Batching.(*flatfs.Datastore); ok {
		return blockstore.New(ours.Store())
	}
	return boxo.NewBlockstore(s.Batching, boxo.NoPrefix())
}

func blockstorePutMany(s subject, all []block) {
	store := s.blockstore()
	for some := range slices.Chunk(all, 128) {
		group := make([]blocks.Block, len(some))
		for i, b := range some {
			group[i], _ = blocks.NewBlockWithCid(b.data, b.cid)
		}
		must(s, store.PutMany(ctx, group))
	}
}

func blockstoreGet(s subject, all []block) {
	store := s.blockstore()
	if !s.ours() {
		store = &boxo.ValidatingBlockstore{Blockstore: store}
	}
	for _, b := range all {
		_, err := store.Get(ctx, b.cid)
		must(s, err)
	}
}

const kib = 1 << 10

var writes = []work{
	{name: "Put 4 KiB", target: 2, count: 30000, size: 4 * kib, run: put},
	{name: "Batches of 128 x 4 KiB", target: 2, count: 12800, size: 4 * kib, run: inBatches(128)},
	{name: "Puts of 4 KiB then Sync, against sync=true", target: 15, count: 1000, size: 4 * kib, theirSync: true, run: putThenSync},
	{name: "Batches of 128 x 4 KiB, sync=true", target: 3, count: 2560, size: 4 * kib, sync: true, run: inBatches(128)},
	{name: "64 writers, 4 KiB, sync=true", target: 2.5, count: 2560, size: 4 * kib, sync: true, run: putFrom64},
	{name: "Batches of 32 x 256 KiB, sync=true", target: 1.4, count: 256, size: 256 * kib, sync: true, run: inBatches(32)},
	{name: "One writer, 4 KiB, sync=true", target: 1.1, count: 300, size: 4 * kib, sync: true, run: put},
	{name: "Batches of 128 x 4 KiB, sync=true, busy neighbour", target: 1, count: 1280, size: 4 * kib, sync: true, neighbour: true, run: inBatches(128)},
	{name: "64 writers, 4 KiB, sync=true, busy neighbour", target: 1, count: 1280, size: 4 * kib, sync: true, neighbour: true, run: putFrom64},
	{name: "Put 100 B", count: 5000, size: 100, run: put},
	{name: "Put 37 KiB", count: 1500, size: 37 * kib, run: put},
	{name: "Put 1 MiB", count: 64, size: 1024 * kib, run: put},
	{name: "Batches of 8 x 1 MiB, sync=true", count: 64, size: 1024 * kib, sync: true, run: inBatches(8)},
	{name: "Repeated Put 4 KiB", count: 4000, size: 4 * kib, stored: true, reuse: true, run: put},
	{name: "Delete 4 KiB", count: 4000, size: 4 * kib, stored: true, run: remove},
	{name: "Blockstore PutMany of 128 x 4 KiB", count: 5120, size: 4 * kib, run: blockstorePutMany},
}

// reads come in groups that share their blocks.
var reads = [][]work{{
	{name: "First Get 4 KiB, against Get + SHA-256", target: 1.4, count: 40000, size: 4 * kib, run: getVerified},
	{name: "First Get 4 KiB, against unverified Get", run: get},
	{name: "Has", target: 1.4, run: has(true)},
	{name: "GetSize", target: 1.4, run: getSize},
	{name: "Listing keys", target: 2.5, run: list(true)},
	{name: "Query with values, against Query + SHA-256", run: list(false)},
	{name: "Blockstore Get 4 KiB, against HashOnRead", run: blockstoreGet},
	{name: "Listing keys, cold", cold: true, run: list(true)},
}, {
	{name: "First Get 256 KiB, against Get + SHA-256", target: 1.05, count: 600, size: 256 * kib, run: getVerified},
	{name: "Repeated Get 256 KiB, against Get + SHA-256", target: 3, before: get, run: getVerified},
	{name: "First Get 256 KiB, against unverified Get", run: get},
	{name: "First Get 256 KiB, cold, against Get + SHA-256", cold: true, run: getVerified},
}, {
	{name: "First Get 100 B, against Get + SHA-256", count: 3000, size: 100, run: getVerified},
	{name: "First Get 100 B, cold, against Get + SHA-256", cold: true, run: getVerified},
	{name: "Has, absent block", run: func(s subject, all []block) { has(false)(s, absent[:len(all)]) }},
}, {
	{name: "First Get 1 MiB, against Get + SHA-256", count: 100, size: 1024 * kib, run: getVerified},
}}

var absent = newBlocks(3000, 32)

func store(b *testing.B, v volume, all []block) {
	for _, side := range librarySides {
		s := openSubject(b, v, side, false)
		inBatches(128)(s, all)
		must(b, s.Close())
	}
}

// compare runs the sides in turn, each on a store opened afresh. Round 0 warms up.
func (w work) compare(b *testing.B, v volume, all []block) {
	r := newRow(libraryTable, w.name, v.fileSystem, w.target)
	for round := range 1 + rounds(5) {
		if round == 0 && w.count > 0 || !w.reuse {
			if all = newBlocks(w.count, w.size); w.stored {
				store(b, v, all)
			}
		}
		for _, side := range rotated(librarySides, round) {
			if v.quiesce(b); w.cold {
				v.Remount()
			}
			s := openSubject(b, v, side, w.sync || w.theirSync && side == theirs)
			if w.before != nil {
				w.before(s, all)
			}
			if w.count > 0 {
				v.warmMemory(b, 2*w.count*w.size)
			}
			measure := func() {
				if took := timed(func() { w.run(s, all) }); round > 0 {
					r.add(side, float64(took.Nanoseconds())/1000/float64(len(all)))
				}
			}
			if w.neighbour {
				v.withNeighbour(b, measure)
			} else {
				measure()
			}
			must(b, s.Close())
		}
	}
	r.report(b)
}

func BenchmarkWrites(b *testing.B) {
	eachFileSystem(b, func(b *testing.B, fileSystem string) {
		for _, w := range writes {
			b.Run(w.name, func(b *testing.B) {
				v := newVolume(b, fileSystem, 16)
				store(b, v, newBlocks(6000, 100)) // so that the shard folders exist
				w.compare(b, v, nil)
			})
		}
	})
}

func BenchmarkReads(b *testing.B) {
	eachFileSystem(b, func(b *testing.B, fileSystem string) {
		for _, group := range reads {
			b.Run(fmt.Sprint(group[0].size), func(b *testing.B) {
				v, all := newVolume(b, fileSystem, 8), newBlocks(group[0].count, group[0].size)
				store(b, v, all)
				for _, w := range group {
					w.count, w.reuse = 0, true
					b.Run(w.name, func(b *testing.B) { w.compare(b, v, all) })
				}
			})
		}
	})
}

func BenchmarkNaming(b *testing.B) {
	var texts []string
	for _, block := range newBlocks(100_000, 32) {
		texts = append(texts, block.cid.String())
	}
	shard := stock.IPFS_DEF_SHARD.Func()
	sides := map[string]func(string) (string, error){
		theirs: func(text string) (string, error) {
			c, err := cid.Decode(text)
			key := dshelp.MultihashToDsKey(c.Hash()).String()[1:]
			return shard(key) + "/" + key + ".data", err
		},
		oursFlatFS: flatfs.Layout{Format: flatfs.FlatFS}.PathOfString,
		oursCASL:   flatfs.Layout{Format: flatfs.CASL}.PathOfString,
	}
	r := newRow(libraryTable, "CID string to path, against go-cid + dshelp + shard", "none", 5)
	for round := range rounds(9) {
		for _, side := range rotated(librarySides[:3], round) {
			var failure error
			runtime.GC()
			took := timed(func() {
				pathOf := sides[side]
				for _, text := range texts {
					if _, err := pathOf(text); err != nil {
						failure = errors.Join(failure, err)
					}
				}
			})
			must(b, failure)
			r.add(side, float64(took.Nanoseconds())/1000/float64(len(texts)))
		}
	}
	r.report(b)
}
