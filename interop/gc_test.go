package interop

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/ipfs/boxo/blockservice"
	boxo "github.com/ipfs/boxo/blockstore"
	chunker "github.com/ipfs/boxo/chunker"
	"github.com/ipfs/boxo/ipld/merkledag"
	unixfs "github.com/ipfs/boxo/ipld/unixfs/importer"
	unixfsio "github.com/ipfs/boxo/ipld/unixfs/io"
	"github.com/ipfs/boxo/pinning/pinner/dspinner"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/gc"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/blockstore"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// The blockstore package under Kubo's collector, with Boxo's caches and blockservice between.
func TestBlockstoreUnderGC(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, format string) {
		ctx := t.Context()
		store, err := flatfs.OpenStore(ctx, t.TempDir(), flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.Format(format)}})
		must(t, err)
		defer store.Close()
		cached, err := blockstore.Cached(ctx, blockstore.New(store), boxo.DefaultCacheOpts())
		must(t, err)
		blocks := boxo.NewGCBlockstore(cached, boxo.NewGCLocker())
		dag := merkledag.NewDAGService(blockservice.New(blocks, nil))
		pins, err := dspinner.New(ctx, dssync.MutexWrap(datastore.NewMapDatastore()), dag)
		must(t, err)

		const size = 40_000
		var files [3]ipld.Node
		for i := range files {
			files[i], err = unixfs.BuildDagFromReader(dag, chunker.NewSizeSplitter(bytes.NewReader(noise(byte(i), size)), 4096))
			must(t, err)
		}
		pinned, bestEffort, garbage := files[0], files[1], files[2]
		must(t, pins.Pin(ctx, pinned, true, ""))
		collect := func() (removed int, err error) {
			roots := func(context.Context) ([]cid.Cid, error) { return []cid.Cid{bestEffort.Cid()}, nil }
			for result := range gc.GC(ctx, blocks, nil, pins, roots) {
				if err = errors.Join(err, result.Error); result.Error == nil {
					removed++
				}
			}
			return removed, err
		}

		path, err := store.Path(ctx, bestEffort.Cid())
		must(t, err)
		must(t, os.Truncate(storetest.OSPath(store.Backend(), path), 0))
		if has, err := blocks.Has(ctx, bestEffort.Cid()); has || err != nil {
			t.Fatalf("Has of an emptied block = %v, %v", has, err)
		}
		if removed, err := collect(); removed != 0 || !errors.Is(err, gc.ErrCannotFetchAllLinks) {
			t.Fatalf("with an emptied root, GC removed %d blocks and said %v", removed, err)
		}

		must(t, dag.Add(ctx, bestEffort))
		if removed, err := collect(); removed != 1+len(garbage.Links()) || err != nil {
			t.Fatalf("GC removed %d blocks, %v; want %d", removed, err, 1+len(garbage.Links()))
		}
		for i, file := range files[:2] {
			reader, err := unixfsio.NewDagReader(ctx, file, dag)
			must(t, err)
			if data, err := io.ReadAll(reader); !bytes.Equal(data, noise(byte(i), size)) {
				t.Errorf("after GC, file %d has %d bytes, %v", i, len(data), err)
			}
		}
	})
}
