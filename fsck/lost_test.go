package fsck

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestRepairRestoresEveryNameOfALargeBlock(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatfs.Layout{Format: flatfs.CASL}, 2)
	large := strings.Repeat("large ", 200_000)
	for _, codec := range []uint64{cid.Raw, cid.DagCBOR} {
		f.Write(f.Path(storetest.CID(codec, large)), "damaged")
	}
	if outcome, err := tryRepair(f, RepairOptions{From: copies(map[string]string{large: large})}); err != nil || outcome.Actions[Restored] != 2 {
		t.Fatalf("%v, %v", outcome.Actions, err)
	}
	wantSound(f, 4)
}

func TestAHugeListOfLostBlocksIsSetAside(t *testing.T) {
	for _, size := range []int64{200 << 20, 1 << 30, 8 << 30} {
		f := storetest.New(t, t.TempDir(), flatfs.Layout{Format: flatfs.CASL}, 2)
		f.Write(LostFile, storetest.CID(cid.Raw, "lost").String()+"\n")
		storetest.Must(t, os.Truncate(f.Abs(LostFile), size))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantRepair(f, RepairOptions{}, map[Action]int64{SetAside: 1})
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Errorf("a list of %d MiB took %d MiB", size>>20, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
		if kept, err := os.Stat(f.Abs(LostFile + ".2")); err != nil || kept.Size() != size {
			t.Errorf("the list was not kept: %v", err)
		}
		wantRepair(f, RepairOptions{}, map[Action]int64{})
	}
}

func TestALossIsListedThoughAFileHasTheQuarantinesName(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 2)
	f.Write(f.PathOf(numbered(0)), "flipped")
	f.Write(QuarantineFolder, "mine")
	wantRepair(f, RepairOptions{}, map[Action]int64{SetAside: 1, Quarantined: 1})
	if files := f.Files(); files[LostFile] == "" || files[QuarantineFolder+".obstacle"] != "mine" {
		t.Errorf("the store has %q", files)
	}
}

func TestRestoringABlockKeepsTheBytesOfAllItsDamagedNames(t *testing.T) {
	for i := range 8 { // the two names are found in either order
		f := storetest.New(t, t.TempDir(), flatFS, 9)
		c := storetest.CID(cid.DagProtobuf, numbered(i))
		for n, path := range layout.LikelyPaths(flatFS, c) {
			f.Write(path, fmt.Sprint("damage ", n))
		}
		wantRepair(f, RepairOptions{From: copies(map[string]string{numbered(i): numbered(i)})}, map[Action]int64{Restored: 2})
		if kept := slices.Collect(maps.Values(f.Files())); !slices.Contains(kept, "damage 0") || !slices.Contains(kept, "damage 1") {
			t.Errorf("block %d: the store has %q", i, kept)
		}
	}
}
