package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

// flakyVolume is an image on a volume that can be too small for it.
type flakyVolume struct {
	*powercut.Volume
	outer string
}

func onFlakyVolume(t *testing.T, test func(*testing.T, flakyVolume)) {
	outer := powercut.New(t, "ext4", 128<<20)
	t.Setenv("TMPDIR", outer.Dir)
	t.Setenv("GOTMPDIR", outer.Dir)
	t.Run("inner", func(t *testing.T) {
		v := powercut.New(t, "ext4", 256<<20)
		v.Remount("commit=600") // a journal write while the drive fails would stop the file system
		test(t, flakyVolume{v, outer.Dir})
	})
}

// lose has the drive refuse a file's unwritten bytes, and then work again. The
// kernel has by then reported the error for that file, and will not repeat it.
func (v flakyVolume) lose(t *testing.T, path string) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	defer takeAllSpace(t, v.outer)()
	if unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil {
		t.Skip("the file was written before the drive could refuse it")
	}
}

func (v flakyVolume) loseAnotherProgramsFile(t *testing.T) {
	path := filepath.Join(v.Dir, "unrelated")
	must(t, os.WriteFile(path, make([]byte, 4<<20), 0o600))
	v.lose(t, path)
}

func preferSyncAll(store *flatfs.Store) { store.Backend().(*disk.Disk).PreferSyncAll() }

func TestAnotherProgramsWriteErrorStopsNothing(t *testing.T) {
	for name, s := range map[string]setup{"unsynced": plain, "synced": {system: "tuned", format: flatfs.CASL, sync: true}} {
		for _, when := range []string{"before", "meanwhile"} {
			t.Run(name+","+when, func(t *testing.T) {
				onFlakyVolume(t, func(t *testing.T, v flakyVolume) {
					dir := filepath.Join(v.Dir, "store")
					if when == "before" {
						v.loseAnotherProgramsFile(t)
					}
					store, large := s.open(t, dir), sizedBlock(999, 2<<20)
					batch := store.NewBatch()
					must(t, batch.PutBlockReader(t.Context(), large.cid, bytes.NewReader(large.data)))
					for n := range 300 {
						must(t, batch.PutBlock(t.Context(), blockOf(n).cid, blockOf(n).data))
					}
					if when == "meanwhile" {
						must(t, store.Sync(t.Context()))
						v.loseAnotherProgramsFile(t)
					}
					preferSyncAll(store)
					must(t, errors.Join(batch.Commit(t.Context()), store.Sync(t.Context())))
					putBlocks(t, store, 300, 310)
					must(t, store.Close())
					v.Cut()
					wantWhole(t, s.open(t, dir), 0, 310)
				})
			})
		}
	}
}

func TestOurOwnWriteErrorIsFinalThoughTheDriveRecovers(t *testing.T) {
	onFlakyVolume(t, func(t *testing.T, v flakyVolume) {
		dir, lost := filepath.Join(v.Dir, "store"), sizedBlock(999, 4<<20)
		store := plain.open(t, dir)
		putBlocks(t, store, 0, 300)
		must(t, store.PutBlock(t.Context(), lost.cid, lost.data))
		v.lose(t, fileOf(t, dir, plain.format, lost))
		preferSyncAll(store)
		for i, err := range []error{store.Sync(t.Context()), store.Sync(t.Context()), store.Close()} {
			if err == nil {
				t.Errorf("barrier %d vouched for the block", i)
			}
		}
		v.Remount()
		if wholeOrAbsent(t, plain.open(t, dir), lost) {
			t.Error("the block is back")
		}
	})
}

func TestAStagedValueThatWasLostGetsNoName(t *testing.T) {
	onFlakyVolume(t, func(t *testing.T, v flakyVolume) {
		dir, lost := filepath.Join(v.Dir, "store"), sizedBlock(999, 2<<20)
		store := plain.open(t, dir)
		batch := store.NewBatch()
		must(t, batch.PutBlockReader(t.Context(), lost.cid, bytes.NewReader(lost.data)))
		staged, err := filepath.Glob(filepath.Join(dir, ".temp", "*.[0-9]*"))
		if err != nil || len(staged) != 1 {
			t.Fatal(staged, err)
		}
		// Staging sends its bytes to the drive at once, so the loss is acted out.
		must(t, errors.Join(os.Truncate(staged[0], 0), os.Truncate(staged[0], int64(len(lost.data)))))
		v.loseAnotherProgramsFile(t)
		preferSyncAll(store)
		putBlocks(t, store, 0, 300)
		must(t, store.Sync(t.Context())) // which hears of the error, for the last time
		if err := batch.Commit(t.Context()); err == nil || wholeOrAbsent(t, store, lost) {
			t.Errorf("the commit gave %v", err)
		}
	})
}

func TestSyncTellsAKilledWritersLossFromAnothers(t *testing.T) {
	b := sizedBlock(999, 4<<20)
	for name, ours := range map[string]bool{"writer": true, "another": false} {
		t.Run(name, func(t *testing.T) {
			if dir, _, is := asWorker(); is {
				must(t, plain.open(t, dir).PutBlock(t.Context(), b.cid, b.data))
				fmt.Println(0)
				time.Sleep(time.Minute)
			}
			onFlakyVolume(t, func(t *testing.T, v flakyVolume) {
				dir := filepath.Join(v.Dir, "store")
				startWorker(t, dir, 0).killAfter(t, 1)
				if ours {
					v.lose(t, fileOf(t, dir, plain.format, b))
				} else {
					v.loseAnotherProgramsFile(t)
				}
				store := plain.open(t, dir)
				if err := store.Sync(t.Context()); (err != nil) != ours {
					t.Errorf("Sync gave %v", err)
				}
				cut(v.Volume, store)
				if whole := wholeOrAbsent(t, plain.open(t, dir), b); whole == ours {
					t.Errorf("the block is there: %v", whole)
				}
			})
		})
	}
}
