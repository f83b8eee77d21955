//go:build unix

package fsck

import (
	"context"
	"iter"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/lost"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// unmount turns the shard of a file into a link to a drive that is not mounted.
func unmount(t *testing.T, f storetest.Tree, file string) (mount func()) {
	shard, drive := f.Abs(path.Dir(file)), filepath.Join(t.TempDir(), "drive")
	must(t, os.Rename(shard, drive+".away"))
	must(t, os.Symlink(drive, shard))
	return func() { must(t, os.Rename(drive+".away", drive)) }
}

func TestASecondMarkerStaysWhileItsBlocksAreOutOfReach(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 3)
	other := storetest.New(t, f.Dir, oddCASL, 0)
	f.Write(other.PathOf(numbered(3)), numbered(3))
	mount := unmount(t, f, other.PathOf(numbered(3)))
	if outcome, err := tryRepair(f, RepairOptions{}); err != nil || outcome.Mended() || f.Files()[flatfs.CASLFile] == "" {
		t.Fatalf("got %v, %v", outcome.Actions, err)
	}
	mount()
	wantRepair(f, RepairOptions{}, map[Action]int64{Moved: 1, SetAside: 1})
	must(t, usable(f, []string{numbered(0), numbered(3)}))
}

// forbidding may not read one directory, which root always could.
type forbidding struct {
	backend.Backend
	dir string
}

func (b forbidding) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		for page, err := range b.Backend.List(ctx, opts) {
			if page.Dir == b.dir {
				page, err = backend.Page{Dir: b.dir}, os.ErrPermission
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

func TestASecondMarkerStaysWhileItsShardMayNotBeRead(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 3)
	file := storetest.New(t, f.Dir, oddCASL, 0).PathOf(numbered(3))
	f.Write(file, numbered(3))
	f.With(flatfs.Options{Exclusive: true}, func(b backend.Backend) {
		if outcome, err := Repair(t.Context(), forbidding{b, path.Dir(file)}, RepairOptions{}); err != nil || outcome.Mended() {
			t.Errorf("got %v, %v", outcome.Actions, err)
		}
	})
	wantRepair(f, RepairOptions{}, map[Action]int64{Moved: 1, SetAside: 1})
	must(t, usable(f, []string{numbered(0), numbered(3)}))
}

func TestALostBlockWhoseParentMayBeOutOfReachGetsAPlaceholder(t *testing.T) {
	file := newFile(t, flatFS)
	file.Write(file.inner, "flipped")
	unmount(t, file.Tree, file.root)
	if _, err := tryRepair(file.Tree, RepairOptions{}); err != nil || file.Files()[file.inner] != lost.Placeholder {
		t.Fatalf("got %q, %v", file.Files()[file.inner], err)
	}
}

func TestRepairKeepsALinkToABlockThatIsSeenTwice(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 1)
	canonical, elsewhere := f.PathOf(numbered(0)), filepath.Join(t.TempDir(), "block")
	must(t, os.Rename(f.Abs(canonical), elsewhere))
	must(t, os.Symlink(elsewhere, f.Abs(canonical)))
	must(t, os.Symlink(path.Dir(canonical), f.Abs("ZZ")))
	_, err := tryRepair(f, RepairOptions{})
	must(t, err)
	must(t, usable(f, []string{numbered(0)}))
}
