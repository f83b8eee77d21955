package fsck

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/ipfs/go-cid"
	"pgregory.net/rapid"

	"github.com/caslfs/flatfs"
)

func TestStatCountsBlocksOnceAndFilesByCodec(t *testing.T) {
	dir := t.TempDir()
	store, err := flatfs.OpenStore(t.Context(), dir, flatfs.Options{Create: true})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for _, put := range []struct {
		size  int
		codec uint64
	}{{0, cid.Raw}, {1024, cid.Raw}, {1024, cid.DagJSON}, {1025, cid.DagCBOR}} {
		c, err := store.Put(t.Context(), make([]byte, put.size), flatfs.WithCodec(put.codec))
		if err != nil {
			t.Fatal(err)
		}
		if put.size == 0 {
			path, _ := store.Path(t.Context(), c)
			if err := os.WriteFile(filepath.Join(dir, path+".bak"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	got, err := Stat(t.Context(), store, nil)
	want := Stats{
		Layout: store.Layout(), Blocks: 3, Files: 4, Bytes: 3073, Others: 1,
		Sizes:  []SizeClass{{0, Tally{1, 0}}, {1024, Tally{2, 2048}}, {4096, Tally{1, 1025}}},
		Codecs: map[uint64]Tally{cid.Raw: {2, 1024}, cid.DagJSON: {1, 1024}, cid.DagCBOR: {1, 1025}},
		Shards: Balance{Folders: 4, Fewest: 1, Mean: 1, Most: 1},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestEverySizeIsInItsSmallestClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 1<<60).Draw(t, "size")
		if class := sizeClass(size); size > classLimit(class) || size <= classLimit(class-1) {
			t.Fatalf("class %d", class)
		}
	})
}

func TestDeeperShard(t *testing.T) {
	for _, c := range []struct {
		current        *flatfs.ShardIdV1
		files, fullest int64
		want           *flatfs.ShardIdV1
	}{
		{flatfs.NextToLast(2), 9_000_000, 9_100, nil},
		{flatfs.NextToLast(2), 11_000_000, 11_000, flatfs.NextToLast(3)},
		{flatfs.NextToLast(2), 900_000_000, 880_000, flatfs.NextToLast(4)},
		{flatfs.Prefix(2), 20_000, 20_000, flatfs.NextToLast(2)},
	} {
		if got := deeperShard(c.current, c.files, c.fullest); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
