package interop

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

const (
	volumeSize  = 320 << 20
	cutFileSize = 200_000
)

// pinning is a way to get a DAG pinned, from its data or its CAR.
type pinning func(r kubotest.Repo, root string, data, car []byte)

func byAdd(r kubotest.Repo, _ string, data, _ []byte) { add(r, data) }

func byImport(r kubotest.Repo, _ string, _, car []byte) { r.Pipe(car, "dag", "import") }

func byPinAdd(r kubotest.Repo, root string, _, car []byte) {
	r.Pipe(car, "dag", "import", "--pin-roots=false")
	r.Run("pin", "add", root)
}

// survivesCut pins new data through a daemon, whose exit would flush it, and cuts the power at once.
func survivesCut(t *testing.T, volume *powercut.Volume, r, source kubotest.Repo, seed byte, pin pinning) bool {
	t.Helper()
	data := noise(seed, cutFileSize)
	root := add(source, data)
	car := source.Pipe(nil, "dag", "export", root)

	d := startDaemon(t, r, "--offline")
	pin(r, root, data, car)
	volume.CommitJournal()
	volume.PowerOff()
	d.kill()
	volume.Remount()
	must(t, os.RemoveAll(filepath.Join(r.Path, "api"))) // Kubo does not flush it, and trips over an empty one

	if pins := r.Run("pin", "ls", "--type=recursive"); !strings.Contains(pins, root) {
		t.Fatalf("the pin on %s is gone:\n%s", root, pins)
	}
	read, _, err := r.Try(nil, "cat", root)
	return err == nil && bytes.Equal(read, data)
}

// settledRepo is a new repo that is itself safe from a cut.
func settledRepo(t *testing.T, volume *powercut.Volume, binary, profile string) kubotest.Repo {
	t.Helper()
	r := kubotest.InitAt(t, binary, filepath.Join(volume.Dir, "repo"), profile)
	volume.Remount()
	return r
}

func TestPinnedBlocksSurviveAPowerCut(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		ours := kubotest.Ours(t)
		for _, fileSystem := range powercut.FileSystems {
			t.Run(fileSystem, func(t *testing.T) {
				volume := powercut.New(t, fileSystem, volumeSize)
				r, source := settledRepo(t, volume, ours, profile), kubotest.Init(t, ours)
				var seed byte
				for name, pin := range map[string]pinning{"add": byAdd, "dag import": byImport, "pin add": byPinAdd} {
					if seed++; !survivesCut(t, volume, r, source, seed, pin) {
						t.Errorf("after %s and a power cut, the pinned file cannot be read", name)
					}
				}
				r.Run("repo", "verify")
			})
		}
	})
}

// The control: it shows that the cut above is harsh enough to matter.
func TestStockLosesPinnedBlocksInAPowerCut(t *testing.T) {
	t.Parallel()
	stock := kubotest.Stock(t)
	volume := powercut.New(t, "ext4", volumeSize)
	if survivesCut(t, volume, settledRepo(t, volume, stock, "flatfs"), kubotest.Init(t, stock), 1, byImport) {
		t.Error("stock Kubo's blocks survived, so the cut proves nothing")
	}
}

// The blocks were written, and not flushed, by a daemon that was then killed.
func TestPinAfterACrashSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	ours := kubotest.Ours(t)
	volume := powercut.New(t, "ext4", volumeSize)
	r, source := settledRepo(t, volume, ours, "flatfs"), kubotest.Init(t, ours)
	const seed = 1
	crashing := startDaemon(t, r, "--offline")
	r.Pipe(source.Pipe(nil, "dag", "export", add(source, noise(seed, cutFileSize))), "dag", "import", "--pin-roots=false")
	crashing.kill()
	if !survivesCut(t, volume, r, source, seed, func(r kubotest.Repo, root string, _, _ []byte) { r.Run("pin", "add", root) }) {
		t.Error("the pinned file cannot be read")
	}
}
