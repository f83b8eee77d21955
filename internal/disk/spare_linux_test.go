package disk_test

import (
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func TestSparesServeOneWindowAndAreGivenBack(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // one core gets no spares
	v := powercut.New(t, "xfs", volumeSize)
	synctest.Test(t, func(t *testing.T) {
		audit := newAudit(t, v.Dir)
		store := plain.openOn(t, v.Dir, audit.over(sys.Open))
		descriptors := audit.descriptors
		idle := descriptors()
		burst := func(from int) {
			for n := from; n < from+100; n++ {
				putBlocks(t, store, n, n+1)
				synctest.Wait()
			}
			if descriptors() <= idle {
				t.Fatal("a run of puts got no spares")
			}
		}

		burst(0)
		must(t, store.Sync(t.Context()))
		burst(100)
		for n := 100; n < 200; n++ {
			if !windowCovers(t, v.Dir, fileOf(t, v.Dir, plain.format, blockOf(n))) {
				t.Fatalf("block %d was born before its window", n)
			}
		}
		if time.Sleep(time.Second); descriptors() != idle {
			t.Errorf("an idle store holds %d more descriptors", descriptors()-idle)
		}
		must(t, store.Close())
	})
}

func TestDeletedFilesAreHeldBrieflyAndOnlyWithRoom(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for size, held := range map[int64]bool{volumeSize: true, 64 << 20: false} {
		v := powercut.New(t, "ext4", size)
		synctest.Test(t, func(t *testing.T) {
			audit := newAudit(t, v.Dir)
			store := plain.openOn(t, v.Dir, audit.over(sys.Open))
			putBlocks(t, store, 0, 220)
			time.Sleep(time.Minute)
			idle := audit.descriptors()
			deleteBlocks := func(from int) {
				for n := from; n < from+110; n++ {
					must(t, store.Delete(t.Context(), blockOf(n).cid))
				}
				if extra := audit.descriptors() - idle; (extra > 0) != held || extra > 64 {
					t.Errorf("on %d MiB, %d deleted files are open", size>>20, extra)
				}
			}
			deleteBlocks(0)
			if time.Sleep(time.Second); audit.descriptors() != idle {
				t.Error("deleted files are open a second later")
			}
			deleteBlocks(110)
			if must(t, store.Close()); audit.descriptors() != 0 {
				t.Error("files are open after Close")
			}
		})
	}
}

// descriptors is how many are open once the store's goroutines have nothing to do.
func (a *audit) descriptors() int {
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.open
}

func TestDeletesHoldNoFilesAfterAFailure(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for call, errno := range map[string]syscall.Errno{"open": syscall.EMFILE, "remove": syscall.EACCES} {
		v := powercut.New(t, "ext4", volumeSize)
		synctest.Test(t, func(t *testing.T) {
			audit := newAudit(t, v.Dir)
			d, err := disk.Open(v.Dir, disk.Options{System: audit.over(sys.Open)})
			must(t, err)
			store, err := flatfs.NewStore(t.Context(), d, flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.FlatFS}})
			must(t, err)
			defer store.Close()
			putBlocks(t, store, 0, 50)
			time.Sleep(time.Minute)
			idle, start := audit.descriptors(), time.Now()
			audit.setBefore(failing(call, ".data", errno))
			for n := range 50 {
				if err := store.Delete(t.Context(), blockOf(n).cid); (err != nil) != (call == "remove") {
					t.Fatalf("with %v on %s, Delete gave %v", errno, call, err)
				}
			}
			if audit.descriptors() != idle || time.Since(start) > 0 {
				t.Errorf("with %v on %s, %d files are open after %v", errno, call, audit.descriptors()-idle, time.Since(start))
			}
		})
	}
}
