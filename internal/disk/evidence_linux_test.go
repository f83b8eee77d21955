package disk_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

// These tests give recovery false signs that it has nothing to do.

const crashedBlocks = 200

func tornFiles(t *testing.T, dir string) (torn int) {
	for n := range crashedBlocks {
		if data, err := os.ReadFile(fileOf(t, dir, plain.format, blockOf(n))); err == nil && !bytes.Equal(data, blockOf(n).data) {
			torn++
		}
	}
	return torn
}

// crashedStore has torn files, and a window that covers them.
func crashedStore(t *testing.T) (dir string) {
	v := powercut.New(t, "ext4", 64<<20)
	dir = filepath.Join(v.Dir, "store")
	store := plain.open(t, dir)
	putBlocks(t, store, 0, crashedBlocks)
	if cut(v, store); tornFiles(t, dir) == 0 {
		t.Fatal("the cut tore nothing")
	}
	return dir
}

func wantRecovered(t *testing.T, store *flatfs.Store, dir string) {
	t.Helper()
	must(t, store.Scrub(t.Context()))
	wantTidy(t, store, dir)
	if torn := tornFiles(t, dir); torn > 0 {
		t.Errorf("%d torn files are left", torn)
	}
}

func TestRecoveryDoesNotTrustTheTimesOfShards(t *testing.T) {
	dir := crashedStore(t)
	shards, err := filepath.Glob(filepath.Join(dir, "??"))
	must(t, err)
	for _, shard := range shards {
		must(t, os.Chtimes(shard, time.Time{}, time.Now().Add(-time.Hour)))
	}
	wantRecovered(t, plain.open(t, dir), dir)
}

// alteredFS lets a test change what the system says.
type alteredFS struct {
	sys.FS
	inodeShift uint64
	onBorn     func(*time.Time)
}

func (a alteredFS) open(root string) (_ sys.FS, err error) {
	a.FS, err = sys.Open(root)
	return a, err
}

func (a alteredFS) Born(name string) (time.Time, error) {
	born, err := a.FS.Born(name)
	a.onBorn(&born)
	return born, err
}

func (a alteredFS) Open(name string) (sys.File, error) {
	file, err := a.FS.Open(name)
	return renumberedFile{file, a.inodeShift}, err
}

type renumberedFile struct {
	sys.File
	shift uint64
}

func (f renumberedFile) Stat() (sys.Info, error) {
	info, err := f.File.Stat()
	info.Inode += f.shift
	return info, err
}

func TestRecoveryDoesNotTrustInodeNumbers(t *testing.T) {
	for name, onBorn := range map[string]func(*time.Time){
		"with birth times": func(*time.Time) {},
		"without":          func(born *time.Time) { *born = time.Time{} },
	} {
		t.Run(name, func(t *testing.T) {
			dir := crashedStore(t)
			wantRecovered(t, plain.openOn(t, dir, alteredFS{inodeShift: 1000, onBorn: onBorn}.open), dir)
		})
	}
}

func TestASnapshotIsNotTheLiveStoresPageCache(t *testing.T) {
	v := powercut.New(t, "btrfs", 256<<20)
	live, snapshot := filepath.Join(v.Dir, "live"), filepath.Join(v.Dir, "snapshot")
	must(t, exec.Command("btrfs", "subvolume", "create", live).Run())
	store := plain.open(t, live)
	for range 20 { // the background flush may come between the put and the snapshot
		must(t, store.Delete(t.Context(), blockOf(0).cid))
		putBlocks(t, store, 0, 1)
		must(t, exec.Command("btrfs", "subvolume", "snapshot", live, snapshot).Run())
		if windowCovers(t, snapshot, fileOf(t, snapshot, plain.format, blockOf(0))) {
			break
		}
		must(t, exec.Command("btrfs", "subvolume", "delete", snapshot).Run())
	}
	// A snapshot misses the bytes of a file that is written while it is being taken.
	must(t, os.Truncate(fileOf(t, snapshot, plain.format, blockOf(0)), 0))
	wantRecovered(t, plain.open(t, snapshot), snapshot)
}

func windowCovers(t *testing.T, dir, file string) bool {
	text, err := os.ReadFile(tempFiles(t, dir)[0])
	must(t, err)
	var window struct{ Since time.Time }
	must(t, json.Unmarshal(text, &window))
	system, err := sys.Open(dir)
	must(t, err)
	defer system.Close()
	born, err := system.Born(file)
	must(t, err)
	return !window.Since.IsZero() && !born.Before(window.Since)
}

// stackedFS is like mergerfs: it stays mounted while the drive below it loses power.
type stackedFS struct{ sys.FS }

func (s stackedFS) Traits() sys.Traits {
	traits := s.FS.Traits()
	traits.HasSyncfs, traits.Mount = false, "boot/1"
	return traits
}

func TestAStackedMountIsNotThePageCache(t *testing.T) {
	stacked := func(root string) (sys.FS, error) {
		system, err := sys.Open(root)
		return stackedFS{system}, err
	}
	v := powercut.New(t, "ext4", 64<<20)
	store := plain.openOn(t, v.Dir, stacked)
	putBlocks(t, store, 0, crashedBlocks)
	if cut(v, store); tornFiles(t, v.Dir) == 0 {
		t.Fatal("the cut tore nothing")
	}
	wantRecovered(t, plain.openOn(t, v.Dir, stacked), v.Dir)
}

func TestRecoveryWaitsForALinkedShardThatIsMountedLate(t *testing.T) {
	for name, whileAway := range map[string]func(target string) error{
		"the link dangles":         func(string) error { return nil },
		"the mount point is empty": func(target string) error { return os.Mkdir(target, 0o700) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := crashedStore(t)
			file := fileOf(t, dir, plain.format, blockOf(crashedBlocks-1))
			shard, drive, target := filepath.Dir(file), dir+"-drive", dir+"-mount"
			must(t, errors.Join(os.Truncate(file, 0), os.Rename(shard, drive), os.Symlink(target, shard), whileAway(target)))
			store := plain.open(t, dir)
			_ = store.Scrub(t.Context())
			if temps, err := store.Backend().Traits().Local.AbandonedTemps(t.Context()); err != nil || len(temps) > 0 {
				t.Errorf("a repair would set aside %v, %v", temps, err)
			}
			must(t, store.Close())

			must(t, errors.Join(os.RemoveAll(target), os.Rename(drive, target)))
			wantRecovered(t, plain.open(t, dir), dir)
		})
	}
}

func TestShortRunsFinishRecoveryBetweenThem(t *testing.T) {
	for name, shard := range map[string]*flatfs.ShardIdV1{"many shards": flatfs.NextToLast(2), "one shard": flatfs.Prefix(1)} {
		t.Run(name, func(t *testing.T) {
			v := powercut.New(t, "ext4", 64<<20)
			store, err := flatfs.OpenStore(t.Context(), v.Dir, flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.FlatFS, Shard: shard}})
			must(t, err)
			// Torn files go, so only the ones that stay show whether a run starts over.
			const durableBlocks = 100
			putBlocks(t, store, crashedBlocks, crashedBlocks+durableBlocks)
			must(t, store.Sync(t.Context()))
			putBlocks(t, store, 0, crashedBlocks)
			cut(v, store)
			whichever := setup{system: "tuned"}
			synctest.Test(t, func(t *testing.T) {
				var looks atomic.Int64
				slow := alteredFS{onBorn: func(*time.Time) {
					looks.Add(1)
					time.Sleep(500 * time.Millisecond)
				}}
				runs := 0
				for ; len(tempFiles(t, v.Dir)) > 0; runs++ {
					store, start := whichever.openOn(t, v.Dir, slow.open), time.Now()
					if must(t, store.Close()); time.Since(start) > 5*time.Second || runs > crashedBlocks {
						t.Fatalf("run %d took %v", runs, time.Since(start))
					}
				}
				// A torn file takes two looks and any other one, and each run looks at the window.
				if most := 2*crashedBlocks + durableBlocks + 2*runs; runs < 2 || int(looks.Load()) > most {
					t.Errorf("%d runs looked at files %d times, want at most %d", runs, looks.Load(), most)
				}
			})
			must(t, whichever.open(t, v.Dir).Check(t.Context()))
		})
	}
}
