package convert

import (
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestAShardThatIsMountedUnderItsNewNameKeepsItsBlocks(t *testing.T) {
	volume := powercut.New(t, "ext4", 8<<20)
	f := storetest.New(t, filepath.Join(volume.Dir, "store"), flatFS, 1)
	to := storetest.Tree{T: t, Dir: f.Dir, Layout: deeper}
	oldShard, newShard := f.Abs(path.Dir(f.PathOf(numbered(0)))), f.Abs(path.Dir(to.PathOf(numbered(0))))
	must(t, os.Mkdir(newShard, 0o755))
	must(t, syscall.Mount(oldShard, newShard, "", syscall.MS_BIND, ""))
	defer func() { must(t, syscall.Unmount(newShard, 0)) }()
	convert(f, f.Dir, Options{To: deeper})
	wantWholeOrUnfinished(t, f.Dir, 1)
}
