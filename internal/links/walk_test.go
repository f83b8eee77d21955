package links

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
	"pgregory.net/rapid"

	"github.com/caslfs/flatfs"
)

type memoryBlocks map[cid.Cid][]byte

func (m memoryBlocks) Get(_ context.Context, c cid.Cid) ([]byte, error) {
	if data, ok := m[c]; ok {
		return data, nil
	}
	return nil, flatfs.ErrNotFound
}

func (m memoryBlocks) list(links ...cid.Cid) cid.Cid {
	data := cborList(links...)
	c := cidOf(cid.DagCBOR, multihash.SHA2_256, data)
	m[c] = data
	return c
}

func (m memoryBlocks) walk(root cid.Cid, workers int) (order []cid.Cid) {
	check(Walk(context.Background(), m, NewSet(), []cid.Cid{root}, workers, func(c cid.Cid, err error) error {
		order = append(order, c)
		return err
	}))
	return order
}

func TestWalkMatchesRecursion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		blocks, cids := memoryBlocks{}, []cid.Cid{rawCID(nil)}
		for range rapid.IntRange(1, 40).Draw(t, "nodes") {
			c := blocks.list(rapid.SliceOfN(rapid.SampledFrom(cids), 0, 30).Draw(t, "links")...)
			cids = slices.Insert(cids, 0, c, cid.NewCidV1(cid.Raw, c.Hash()))
		}
		var want []cid.Cid
		var recurse func(cid.Cid)
		recurse = func(c cid.Cid) {
			if !slices.Contains(want, c) {
				want = append(want, c)
				for _, link := range must(Decode(c.Type(), blocks[c])) {
					recurse(link)
				}
			}
		}
		recurse(cids[0])
		if got := blocks.walk(cids[0], rapid.IntRange(1, 8).Draw(t, "workers")); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestWalkOfADeepSharedDAG(t *testing.T) {
	const depth = 50_000
	blocks, root := memoryBlocks{}, rawCID(nil)
	for range depth {
		root = blocks.list(root, root)
	}
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	if got := len(blocks.walk(root, 4)); got != depth+1 {
		t.Errorf("%d visits", got)
	}
}

func TestMarksAreSmall(t *testing.T) {
	const count = 60_000 // just after the map has grown
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, set := heap(), NewSet()
	for i := range count {
		set.Add(rawCID([]byte(strconv.Itoa(i))))
	}
	each := (heap() - before) / count
	t.Logf("%d bytes a block", each)
	// The collector lets the heap grow to twice what is live.
	if each >= 50 || !set.Has(rawCID([]byte("7"))) {
		t.Error("the set is too large, or has lost a block")
	}
}
