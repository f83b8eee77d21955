package blockstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ipfs/boxo/blockservice"
	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/blockstore"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, format flatfs.Format) *flatfs.Store {
	t.Helper()
	store, err := flatfs.OpenStore(t.Context(), t.TempDir(), flatfs.Options{Create: true, Layout: flatfs.Layout{Format: format}})
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func inBothLayouts(t *testing.T, test func(*testing.T, *flatfs.Store)) {
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		t.Run(string(format), func(t *testing.T) { test(t, open(t, format)) })
	}
}

func newBlock(codec uint64, text string) blocks.Block {
	block, _ := blocks.NewBlockWithCid([]byte(text), cid.NewCidV1(codec, blocks.NewBlock([]byte(text)).Multihash()))
	return block
}

func fileOf(ctx context.Context, t fataler, store *flatfs.Store, c cid.Cid) string {
	t.Helper()
	path, err := store.Path(ctx, c)
	must(t, err)
	return storetest.OSPath(store.Backend(), path)
}

func TestOneBlockUnderEveryCID(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, store *flatfs.Store) {
		ctx, bs, block := t.Context(), blockstore.New(store), newBlock(cid.DagJSON, "{}")
		hash := block.Cid().Hash()
		must(t, bs.Put(ctx, block))
		for _, c := range []cid.Cid{block.Cid(), cid.NewCidV0(hash), cid.NewCidV1(cid.Raw, hash)} {
			got, err := bs.Get(ctx, c)
			must(t, err)
			size, err := bs.GetSize(ctx, c)
			must(t, err)
			if got.Cid() != c || string(got.RawData()) != "{}" || size != 2 {
				t.Errorf("asked for %s, got %s, %q, size %d", c, got.Cid(), got.RawData(), size)
			}
			err = bs.View(ctx, c, func(data []byte) error { return fmt.Errorf("saw %s", data) })
			if fmt.Sprint(err) != "saw {}" {
				t.Errorf("View of %s returned %v", c, err)
			}
		}

		must(t, bs.DeleteBlock(ctx, cid.NewCidV0(hash)))
		for _, c := range []cid.Cid{block.Cid(), cid.Undef} {
			_, getErr := bs.Get(ctx, c)
			size, sizeErr := bs.GetSize(ctx, c)
			viewErr := bs.View(ctx, c, func([]byte) error { return nil })
			if !ipld.IsNotFound(getErr) || !ipld.IsNotFound(sizeErr) || !ipld.IsNotFound(viewErr) || size != -1 {
				t.Errorf("absent %v: Get %v, GetSize %d %v, View %v", c, getErr, size, sizeErr, viewErr)
			}
		}
	})
}

func TestCASLKeepsTrueNamesAndListsRaw(t *testing.T) {
	ctx, store := t.Context(), open(t, flatfs.CASL)
	bs := blockstore.New(store)
	stored := []blocks.Block{newBlock(cid.DagCBOR, "a"), newBlock(cid.DagJSON, "a"), newBlock(cid.DagProtobuf, "b")}
	must(t, bs.Put(ctx, stored[0]))
	must(t, bs.PutMany(ctx, stored[1:]))
	for _, block := range stored {
		name := block.Cid().String()
		data, err := os.ReadFile(storetest.OSPath(store.Backend(), name[len(name)-3:len(name)-1]+"/"+name))
		if !bytes.Equal(data, block.RawData()) {
			t.Errorf("the file of %s holds %q, %v", name, data, err)
		}
	}

	keys, failure, err := bs.AllKeysChanWithErr(ctx)
	must(t, err)
	listed := map[cid.Cid]int{}
	for c := range keys {
		listed[c]++
	}
	must(t, failure())
	if len(listed) != 2 || listed[newBlock(cid.Raw, "a").Cid()] != 1 || listed[newBlock(cid.Raw, "b").Cid()] != 1 {
		t.Errorf("listed %v, want the two raw CIDs once each", listed)
	}
}

func TestPutManyRefusesAForgery(t *testing.T) {
	ctx, bs, honest := t.Context(), blockstore.New(open(t, flatfs.CASL)), newBlock(cid.Raw, "honest")
	forged, err := blocks.NewBlockWithCid([]byte("forged"), newBlock(cid.Raw, "other").Cid())
	must(t, err)
	if err := bs.PutMany(ctx, []blocks.Block{honest, forged}); !errors.Is(err, flatfs.ErrMismatch) {
		t.Errorf("PutMany returned %v", err)
	}
	if has, _ := bs.Has(ctx, honest.Cid()); has {
		t.Error("part of the refused batch was stored")
	}
}

func TestShortListingsSaySo(t *testing.T) {
	store := open(t, flatfs.CASL)
	bs := blockstore.New(store)
	many := make([]blocks.Block, 600) // more than a listing holds ready
	for i := range many {
		many[i] = newBlock(cid.Raw, fmt.Sprint(i))
	}
	must(t, bs.PutMany(t.Context(), many))
	guard, err := blockstore.Cached(t.Context(), bs, boxo.CacheOpts{HasTwoQueueCacheSize: 16})
	must(t, err)
	wantShort := func(ctx context.Context, interrupt func(), want error) {
		keys, failure, err := guard.AllKeysChanWithErr(ctx)
		must(t, err)
		<-keys
		interrupt()
		count := 1
		for range keys {
			count++
		}
		if count == len(many) || !errors.Is(failure(), want) {
			t.Errorf("listed %d of %d blocks and reported %v, want %v", count, len(many), failure(), want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	wantShort(ctx, cancel, context.Canceled)
	wantShort(t.Context(), func() { must(t, store.Close()) }, flatfs.ErrClosed)
}

func TestBlockserviceHealsDamage(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, store *flatfs.Store) {
		ctx, block := t.Context(), newBlock(cid.DagProtobuf, "some bytes")
		cached, err := blockstore.Cached(ctx, blockstore.New(store), boxo.DefaultCacheOpts())
		must(t, err)
		for _, bs := range []boxo.Blockstore{blockstore.New(store), cached} {
			service := blockservice.New(bs, nil)
			must(t, service.AddBlock(ctx, block))
			path := fileOf(ctx, t, store, block.Cid())
			must(t, os.WriteFile(path, []byte("some bites"), 0))
			if _, err := service.GetBlock(ctx, block.Cid()); !errors.Is(err, flatfs.ErrCorrupt) {
				t.Errorf("%T: reading a damaged block gave %v", bs, err)
			}
			must(t, service.AddBlocks(ctx, []blocks.Block{block}))
			if data, _ := os.ReadFile(path); !bytes.Equal(data, block.RawData()) {
				t.Errorf("%T: after a second add, %s holds %q", bs, filepath.Base(path), data)
			}
		}
	})
}
