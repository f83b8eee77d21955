package disk_test

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func TestSparesServeOneWindowAndAreGivenBack(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // one core gets no spares
	v := powercut.New(t, "xfs", volumeSize)
	synctest.Test(t, func(t *testing.T) {
		audit := newAudit(t, v.Dir)
		store := plain.openOn(t, v.Dir, audit.over(sys.Open))
		descriptors := func() int {
			synctest.Wait()
			audit.mu.Lock()
			defer audit.mu.Unlock()
			return audit.open
		}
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
