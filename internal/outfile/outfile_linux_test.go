package outfile

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// bothWays runs a test with unnamed files, and with temporary names as on other systems.
func bothWays(t *testing.T, test func(t *testing.T, open func(path string) *Dir)) {
	for name, unnamed := range map[string]bool{"unnamed": true, "named": false} {
		t.Run(name, func(t *testing.T) {
			test(t, func(path string) *Dir {
				root, err := os.OpenRoot(path)
				storetest.Must(t, err)
				return NewDir(root, &Dir{unnamed: unnamed})
			})
		})
	}
}

func create(t *testing.T, dir *Dir, content string) *File {
	file, err := dir.Create(0o666)
	storetest.Must(t, err)
	_, err = file.WriteString(content)
	storetest.Must(t, err)
	return file
}

func TestANameThatIsTakenMeanwhileIsReplacedOnlyOnRequest(t *testing.T) {
	bothWays(t, func(t *testing.T, open func(string) *Dir) {
		out, when := storetest.Tree{T: t, Dir: t.TempDir()}, time.Unix(1e9, 0)
		dir := open(out.Dir)
		var batch Batch
		var refusals []error
		for name, replace := range map[string]bool{"kept": false, "replaced": true, "new": false} {
			file := create(t, dir, "ours")
			file.SetTime(when)
			batch.Add(file, 4, name, replace, func(err error) { refusals = append(refusals, err) })
		}
		batch.AddDir(dir)
		out.Write("kept", "theirs")
		out.Write("replaced", "theirs")
		storetest.Must(t, batch.Commit())
		if got := out.Files(); !maps.Equal(got, map[string]string{"kept": "theirs", "replaced": "ours", "new": "ours"}) {
			t.Errorf("got %q", got)
		}
		if len(refusals) != 1 || !errors.Is(refusals[0], fs.ErrExist) {
			t.Errorf("refusals: %v", refusals)
		}
		if info, err := os.Stat(out.Abs("new")); err != nil || !info.ModTime().Equal(when) {
			t.Errorf("got %v, %v, want the time %v", info, err, when)
		}
	})
}

func TestAFileStaysUntilItsSuccessorIsFlushed(t *testing.T) {
	bothWays(t, func(t *testing.T, open func(string) *Dir) {
		out := storetest.Tree{T: t, Dir: t.TempDir()}
		out.Write("file", "old")
		dir := open(out.Dir)
		successor := create(t, dir, "new")
		storetest.Must(t, successor.Close())
		var err error
		successor.File, err = os.Open(os.DevNull) // which closes, and cannot be flushed
		storetest.Must(t, err)
		var batch Batch
		batch.Add(successor, 3, "file", true, func(err error) { t.Error(err) })
		batch.AddDir(dir)
		if err := batch.Commit(); !errors.Is(err, unix.EINVAL) || !maps.Equal(out.Files(), map[string]string{"file": "old"}) {
			t.Errorf("got %v and %q, want the flush to fail and the old file alone", err, out.Files())
		}
	})
}

func TestSmallAndLargeBatchesSurviveAPowerCut(t *testing.T) {
	bothWays(t, func(t *testing.T, open func(string) *Dir) {
		volume := powercut.New(t, "ext4", 64<<20)
		for _, count := range []int{2, 20 * minSyncAll} {
			out, want := storetest.Tree{T: t, Dir: volume.Dir + "/new/" + strconv.Itoa(count)}, map[string]string{}
			storetest.Must(t, MkdirAll(out.Dir))
			dir := open(out.Dir)
			var batch Batch
			for i := range count {
				name := strconv.Itoa(i)
				want[name] = name
				batch.Add(create(t, dir, name), 1, name, false, func(err error) { t.Error(err) })
			}
			batch.AddDir(dir)
			storetest.Must(t, batch.Commit())
			volume.PowerOff()
			volume.Remount()
			if got := out.Files(); !maps.Equal(got, want) {
				t.Errorf("got %.200q", got)
			}
		}
	})
}

func TestAFullDiskIsReportedWithTheFilesName(t *testing.T) {
	path := powercut.New(t, "ext4", 16<<20).Dir + "/big"
	err := Write(path, func(w io.Writer) error {
		_, err := w.Write(make([]byte, 32<<20))
		return err
	})
	if _, statErr := os.Stat(path); !errors.Is(err, unix.ENOSPC) || !strings.Contains(err.Error(), path) || statErr == nil {
		t.Errorf("got %v, and %v from the file", err, statErr)
	}
}
