package fsck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestRepairShortensALongCodecTable(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 0)
	f.AddCodecs(1019, true)
	git, popular := storetest.CID(cid.GitRaw, numbered(1019)), storetest.CID(0x300000+500, numbered(1020))
	f.Write(".codecs/1020", "0x78\n")
	f.Write(f.Path(git), numbered(1019))
	f.Write(f.Path(popular), numbered(1020))
	f.Write(f.PathOf(numbered(900)), numbered(900)) // it has both names

	before, want := f.Files(), map[Action]int64{Moved: 1015, Rebuilt: 1}
	wantRepair(f, RepairOptions{DryRun: true}, want)
	if !maps.Equal(before, f.Files()) {
		t.Fatal("the dry run changed the store")
	}
	wantRepair(f, RepairOptions{}, want)
	f.WantBlocks(1021, 5)
	if files := f.Files(); files[f.Path(git)] == "" || files[f.Path(popular)] == "" {
		t.Error("a familiar codec, or the most used one, lost its names")
	}
	wantSound(f, 1021)
	wantRepair(f, RepairOptions{}, nil)
}

func TestRepairKeepsTheNamesOfAFewCodecs(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 0)
	f.AddCodecs(16, true)
	wantRepair(f, RepairOptions{}, nil)
	for n := 17; n <= 30; n++ {
		f.Write(fmt.Sprint(".codecs/", n), fmt.Sprint(0x7700+n))
	}
	wantRepair(f, RepairOptions{}, map[Action]int64{Rebuilt: 1})
	f.WantBlocks(16, 16)
}

func TestRepairTakesAnyNumberOfCodecs(t *testing.T) {
	const count = 1030
	for name, spoil := range map[string]func(storetest.Tree){
		"unrecorded": func(storetest.Tree) {},
		"no marker":  func(f storetest.Tree) { f.Write(flatfs.CASLFile, "") },
		"misplaced": func(f storetest.Tree) {
			for name, content := range f.Files() {
				if name != flatfs.CASLFile {
					f.Write("lost/"+path.Base(name), content)
					f.Remove(name)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := storetest.New(t, t.TempDir(), casl, 0)
			f.AddCodecs(count, false)
			spoil(f)
			_, err := tryRepair(f, RepairOptions{})
			must(t, err)
			f.WantBlocks(count, 4)
		})
	}
}

// failsLater is a back end that cannot rename, and stops after so many changes.
type failsLater struct {
	backend.Backend
	left *atomic.Int64
}

func (b failsLater) Write(ctx context.Context, writes []backend.Write, when backend.Durability) error {
	if b.left.Add(-1) < 0 {
		return os.ErrDeadlineExceeded
	}
	return b.Backend.Write(ctx, writes, when)
}

func (b failsLater) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	if b.left.Add(-1) < 0 {
		return os.ErrDeadlineExceeded
	}
	return b.Backend.Remove(ctx, paths, when)
}

func TestShorteningTheCodecTableMayBeCutOff(t *testing.T) {
	for changes, finished := int64(0), false; !finished; changes++ {
		f := storetest.New(t, t.TempDir(), casl, 0)
		f.AddCodecs(18, true)
		f.Write(f.Path(storetest.CID(0x300000+17, numbered(18))), numbered(18)) // so that the last record moves
		f.With(flatfs.Options{Exclusive: true}, func(b backend.Backend) {
			cut := failsLater{b, new(atomic.Int64)}
			cut.left.Store(changes)
			_, err := Repair(t.Context(), cut, RepairOptions{})
			if finished = err == nil; !finished && !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal(err)
			}
		})
		var blocks []string
		for i := range 19 {
			blocks = append(blocks, numbered(i))
		}
		must(t, usable(f, blocks))
		_, err := tryRepair(f, RepairOptions{})
		must(t, err)
		records, _ := os.ReadDir(f.Abs(layout.CodecDir))
		f.WantBlocks(19, min(len(records), 16))
		if finished {
			f.WantBlocks(19, 4)
		}
	}
}
