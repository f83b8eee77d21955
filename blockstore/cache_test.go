package blockstore_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"pgregory.net/rapid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/blockstore"
)

type condition string

const (
	absent  condition = ""
	healthy condition = "healthy"
	emptied condition = "emptied"
)

// Whatever the caches have seen, the guard's answers are the disk's.
func TestGuardAgreesWithTheDisk(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	pool := []blocks.Block{newBlock(cid.Raw, "a"), newBlock(cid.DagProtobuf, "b"), newBlock(cid.DagJSON, "c")}
	inBothLayouts(t, func(t *testing.T, store *flatfs.Store) {
		rapid.Check(t, func(t *rapid.T) {
			ctx := t.Context()
			for _, block := range pool {
				must(t, store.Delete(ctx, block.Cid()))
			}
			guard, err := blockstore.Cached(ctx, blockstore.New(store), boxo.CacheOpts{HasBloomFilterSize: 1024, HasBloomFilterHashes: 7, HasTwoQueueCacheSize: 16})
			must(t, err)
			model := map[cid.Cid]condition{}
			onBlock := func(step func(*rapid.T, blocks.Block, cid.Cid)) func(*rapid.T) {
				return func(t *rapid.T) {
					block := rapid.SampledFrom(pool).Draw(t, "block")
					step(t, block, block.Cid())
				}
			}
			t.Repeat(map[string]func(*rapid.T){
				"put": onBlock(func(t *rapid.T, block blocks.Block, c cid.Cid) {
					must(t, guard.Put(ctx, block))
					model[c] = healthy
				}),
				"put many": onBlock(func(t *rapid.T, block blocks.Block, c cid.Cid) {
					must(t, guard.PutMany(ctx, []blocks.Block{block, pool[0]}))
					model[c], model[pool[0].Cid()] = healthy, healthy
				}),
				"delete": onBlock(func(t *rapid.T, _ blocks.Block, c cid.Cid) {
					must(t, guard.DeleteBlock(ctx, c))
					model[c] = absent
				}),
				"delete past the caches": onBlock(func(t *rapid.T, _ blocks.Block, c cid.Cid) {
					must(t, store.Delete(ctx, c))
					model[c] = absent
				}),
				"empty": onBlock(func(t *rapid.T, _ blocks.Block, c cid.Cid) {
					if model[c] != absent {
						must(t, os.Truncate(fileOf(ctx, t, store, c), 0))
						model[c] = emptied
					}
				}),
				"has": onBlock(func(t *rapid.T, _ blocks.Block, c cid.Cid) {
					if has, err := guard.Has(ctx, c); err != nil || has != (model[c] == healthy) {
						t.Fatalf("Has of a block that is %q = %v, %v", model[c], has, err)
					}
				}),
				"view": onBlock(func(t *rapid.T, block blocks.Block, _ cid.Cid) { checkView(ctx, t, guard, block, model[block.Cid()]) }),
			})
		})
	})
}

func checkView(ctx context.Context, t *rapid.T, guard *blockstore.Guard, block blocks.Block, want condition) {
	var whole bool
	err := guard.View(ctx, block.Cid(), func(data []byte) error {
		whole = bytes.Equal(data, block.RawData())
		return nil
	})
	if whole != (want == healthy) || ipld.IsNotFound(err) != (want == absent) || errors.Is(err, flatfs.ErrCorrupt) != (want == emptied) {
		t.Fatalf("View of a block that is %q: whole %v, %v", want, whole, err)
	}
}

// If this fails, Boxo has changed and the guard may no longer be needed.
func TestUnguardedCacheHidesDamage(t *testing.T) {
	ctx, store, block := t.Context(), open(t, flatfs.CASL), newBlock(cid.Raw, "a")
	must(t, store.PutBlock(ctx, block.Cid(), block.RawData()))
	must(t, os.Truncate(fileOf(ctx, t, store, block.Cid()), 0))
	cached, err := boxo.CachedBlockstore(ctx, blockstore.New(store), boxo.CacheOpts{HasTwoQueueCacheSize: 16})
	must(t, err)
	_, err = cached.Has(ctx, block.Cid())
	must(t, err)
	if _, err := cached.Get(ctx, block.Cid()); !ipld.IsNotFound(err) {
		t.Errorf("Get after Has returned %v", err)
	}
}

// A collector goes by a file's time, so every put has to reach the store.
func TestARepeatedPutRenewsTheBlock(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, store *flatfs.Store) {
		ctx, block := t.Context(), newBlock(cid.Raw, "a")
		cached, err := blockstore.Cached(ctx, blockstore.New(store), boxo.DefaultCacheOpts())
		must(t, err)
		for name, put := range map[string]func() error{
			"Put":     func() error { return cached.Put(ctx, block) },
			"PutMany": func() error { return cached.PutMany(ctx, []blocks.Block{block, newBlock(cid.Raw, "b")}) },
		} {
			must(t, put())
			lastWeek := time.Now().Add(-7 * 24 * time.Hour)
			must(t, os.Chtimes(fileOf(ctx, t, store, block.Cid()), lastWeek, lastWeek))
			must(t, put())
			if info, err := store.Stat(ctx, block.Cid()); err != nil || time.Since(info.ModTime) > time.Hour {
				t.Errorf("after %s the block's time is %v, %v", name, info.ModTime, err)
			}
		}
	})
}

func TestABlockFromAnotherWriterIsFoundAfterAMiss(t *testing.T) {
	ctx, store, block := t.Context(), open(t, flatfs.FlatFS), newBlock(cid.Raw, "a")
	cached, err := blockstore.Cached(ctx, blockstore.New(store), boxo.CacheOpts{HasTwoQueueCacheSize: 16})
	must(t, err)
	for _, want := range []bool{false, true} {
		if has, err := cached.Has(ctx, block.Cid()); has != want || err != nil {
			t.Errorf("Has = %v, %v; want %v", has, err, want)
		}
		must(t, store.PutBlock(ctx, block.Cid(), block.RawData()))
	}
}
