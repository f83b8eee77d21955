package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// afterABurst is a Disk whose last puts went into spares, and the paths of all its puts.
func afterABurst(t *testing.T) (d *Disk, paths []string) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // one core gets no spares
	d, err := Open(t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() { // or a stuck maker would hold up the whole run
			_ = d.Close()
		}
	})
	if d.spares.ready == nil {
		t.Skip("this file system gives no spares")
	}
	for len(d.spares.spent) == 0 {
		if len(paths) == 100*burst {
			t.Fatalf("none of %d puts went into a spare", len(paths))
		}
		path := fmt.Sprint("AA/", len(paths))
		paths = append(paths, path)
		if err := d.Write(t.Context(), []backend.Write{{Paths: []string{path}, Data: []byte("a value")}}, backend.Soon); err != nil {
			t.Fatal(err)
		}
		for d.spares.making.Load() {
			time.Sleep(time.Millisecond)
		}
	}
	return d, paths
}

// A writer may see that spares are short, and start the maker only after others have.
func TestTheMakerNeverWaitsForRoom(t *testing.T) {
	d, _ := afterABurst(t)
	closed := make(chan error)
	go func() {
		for range 4 {
			d.makeSpares("AA")
		}
		closed <- d.Close()
	}()
	select {
	case err := <-closed:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(time.Minute):
		t.Fatal("the maker is stuck, and every flush behind it")
	}
}

func TestARemovedSpareGivesItsSpaceBack(t *testing.T) {
	d, paths := afterABurst(t)
	if err := d.Remove(t.Context(), paths, backend.Soon); err != nil {
		t.Fatal(err)
	}
	closeAll(d.doomed.files) // as the next write does
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		info, err := os.Stat(descriptor)
		if err == nil && strings.HasPrefix(target, d.Location("AA")+"/#") && info.Size() > 0 {
			t.Errorf("%s is still open", target)
		}
	}
}
