package disk_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

func (s setup) openAudited(t *testing.T) (*flatfs.Store, *audit) {
	dir := t.TempDir()
	a := newAudit(t, dir)
	return s.openOn(t, dir, a.over(systems[s.system])), a
}

func TestFlushesWithinASecondAndThenIdles(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		synctest.Test(t, func(t *testing.T) {
			store, audit := s.openAudited(t)
			for round := range 3 {
				putBlocks(t, store, 10*round, 10*round+10)
				must(t, store.Delete(t.Context(), blockOf(10*round).cid))
				if !s.sync && len(audit.volatile()) == 0 {
					t.Error("an unsynced write waited for the drive")
				}
				time.Sleep(time.Second)
				if left := audit.volatile(); len(left) > 0 || audit.durableWindow {
					t.Errorf("a second later the window is open (%v), or a power cut could take %v", audit.durableWindow, left)
				}
				calls := audit.callCount()
				if time.Sleep(time.Hour); audit.callCount() != calls {
					t.Errorf("an idle store made %d calls", audit.callCount()-calls)
				}
			}
		})
	})
}

func TestNoFileIsBornBeforeItsWindow(t *testing.T) {
	dir := t.TempDir()
	store := plain.open(t, dir)
	system, err := sys.Open(dir)
	must(t, err)
	defer system.Close()
	putBlocks(t, store, 0, 100)
	time.Sleep(50 * time.Millisecond)
	must(t, store.Sync(t.Context()))
	barrier := time.Now().Add(-25 * time.Millisecond) // the file system's clock lags
	putBlocks(t, store, 100, 101)
	born, err := system.Born(fileOf(t, dir, plain.format, blockOf(100)))
	if err != nil || born.Before(barrier) {
		t.Errorf("the file was born %v before the barrier: %v", barrier.Sub(born), err)
	}
}

func TestTheRootIsFlushedOnceForEachShardWhoeverMadeIt(t *testing.T) {
	s := plain
	s.sync = true
	store, audit := s.openAudited(t)
	for n := range 50 {
		file := fileOf(t, audit.root, s.format, blockOf(n))
		if shard := filepath.Dir(file); os.Mkdir(shard, 0o700) == nil { // as another program would
			audit.mu.Lock()
			audit.dirtyNames[filepath.Base(shard)] = true
			audit.mu.Unlock()
		}
		putBlocks(t, store, n, n+1)
		audit.wantDurable(file)
	}
	audit.setBefore(func(call, name string) error {
		if call == "sync-dir" && name == "." {
			t.Error("a put to a known shard flushed the root")
		}
		return nil
	})
	putBlocks(t, store, 0, 50)
}

func TestWritersShareFlushes(t *testing.T) {
	const writers = 32
	s := plain
	s.sync = true
	store, audit := s.openAudited(t)
	rounds := 0
	audit.setBefore(func(call, _ string) error {
		if call == "sync-all" || call == "sync-drive" { // one of them ends every round
			rounds++
			audit.mu.Unlock()
			time.Sleep(20 * time.Millisecond)
			audit.mu.Lock()
		}
		return nil
	})
	var group sync.WaitGroup
	for n := range writers {
		group.Go(func() {
			if b := blockOf(n); store.PutBlock(t.Context(), b.cid, b.data) != nil {
				t.Error("a put failed")
			}
		})
	}
	group.Wait()
	if rounds > writers/2 || len(audit.volatile()) > 0 {
		t.Errorf("%d writers took %d flushes, and left %v", writers, rounds, audit.volatile())
	}
}

func TestAFailedFlushIsFinal(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		store, audit := s.openAudited(t)
		putBlocks(t, store, 0, 1)
		audit.setBefore(func(call, name string) error {
			if call == "sync-dir" && name != ".temp" || call == "sync-all" {
				return syscall.EIO
			}
			return nil
		})
		b := blockOf(1)
		if store.PutBlock(t.Context(), b.cid, b.data) == nil && store.Sync(t.Context()) == nil {
			t.Fatal("the failure was not reported")
		}
		audit.setBefore(nil)
		if store.Sync(t.Context()) == nil || store.PutBlock(t.Context(), b.cid, b.data) == nil {
			t.Error("a later call vouched for the block")
		}
		wantWhole(t, store, 0, 1)
		if store.Close() == nil {
			t.Error("Close vouched for the block")
		}
		// The pages were never written: the next opener must not trust the mount.
		must(t, os.Truncate(fileOf(t, audit.root, s.format, b), 0))
		if !s.sync && wholeOrAbsent(t, s.open(t, audit.root), b) {
			t.Error("the block is back")
		}
	})
}

func TestAShortageOfDescriptorsPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		audit := newAudit(t, dir)
		d, err := disk.Open(dir, disk.Options{System: audit.over(systems["tuned"])})
		must(t, err)
		store, err := flatfs.NewStore(t.Context(), d, flatfs.Options{Create: true, Sync: true})
		must(t, err)
		defer store.Close()
		for _, step := range []func(testing.TB, *flatfs.Store, int, int){putBlocks, wantWhole} {
			// A background flush that waited for a mutex would stop the test's clock.
			time.Sleep(time.Minute)
			until := time.Now().Add(5 * time.Second)
			audit.setBefore(func(call, _ string) error {
				if (call == "open" || strings.HasPrefix(call, "create")) && time.Now().Before(until) {
					return syscall.EMFILE
				}
				return nil
			})
			step(t, store, 0, 1)
		}
	})
}

func TestABatchHoldsBoundedDescriptors(t *testing.T) {
	s := plain
	s.sync = true
	store, audit := s.openAudited(t)
	most := 0
	audit.setBefore(func(string, string) error {
		most = max(most, audit.open)
		return nil
	})
	batch := store.NewBatch()
	for n := range 5000 {
		b := sizedBlock(n, 20)
		must(t, batch.PutBlock(t.Context(), b.cid, b.data))
	}
	must(t, batch.Commit(t.Context()))
	if most > 4200 {
		t.Errorf("%d descriptors were open at once", most)
	}
}

// Stock Kubo empties the temp directory whenever it starts.
func TestTheTempDirIsWiped(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		dir := t.TempDir()
		store := s.open(t, dir)
		for round := range 3 {
			putBlocks(t, store, 16*round, 16*round+16)
			must(t, os.RemoveAll(filepath.Join(dir, ".temp")))
			must(t, store.Sync(t.Context()))
		}
		wantWhole(t, store, 0, 48)
		wantTidy(t, store, dir)
	})
}

func TestOnlyOldForeignTempsAreCleared(t *testing.T) {
	dir := t.TempDir()
	must(t, plain.open(t, dir).Close())
	fresh, stale := filepath.Join(dir, ".temp", "temp-1"), filepath.Join(dir, ".temp", "batch-2")
	must(t, os.WriteFile(fresh, nil, 0o600))
	must(t, os.Mkdir(stale, 0o700))
	must(t, os.WriteFile(filepath.Join(stale, "KEY.data"), nil, 0o600))
	must(t, os.Chtimes(stale, time.Time{}, time.Now().Add(-48*time.Hour)))
	must(t, plain.open(t, dir).Close())
	if left := tempFiles(t, dir); len(left) != 1 || left[0] != fresh {
		t.Errorf("left %v, want only %s", left, fresh)
	}
}

func TestAValueThatRecoveryCannotCheckIsFlushedFirst(t *testing.T) {
	s := plain
	s.skipVerify = true
	store, audit := s.openAudited(t)
	audit.setBefore(func(call, _ string) error {
		if call == "checksum" {
			return syscall.ENOTSUP
		}
		return nil
	})
	putBlocks(t, store, 0, 2)
	audit.mu.Lock()
	defer audit.mu.Unlock()
	for name, file := range audit.files {
		if file.unwritten && promised(name) {
			t.Errorf("%s has a name, though recovery could not check it", name)
		}
	}
}
