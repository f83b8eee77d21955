package disk_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
)

func TestABadUsageFileCostsNothing(t *testing.T) {
	write := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for name, spoil := range map[string]func(path string) error{
		"missing":  os.Remove,
		"empty":    write(""),
		"stock's":  write(`{"diskUsage":999999999,"accuracy":"initial-exact"}`),
		"negative": write(`{"diskUsage":-5,"caslfs":{"exact":-5}}`),
		"edited":   write(`{"diskUsage":7,"caslfs":{"exact":8}}`),
		"huge":     write(strings.Repeat("[", 1<<20)),
		"unwritable": func(path string) error {
			_ = os.Remove(path)
			return os.MkdirAll(filepath.Join(path, ".inside"), 0o700)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			store := plain.open(t, dir)
			putBlocks(t, store, 0, 20)
			must(t, store.Close())
			must(t, spoil(filepath.Join(dir, backend.UsageFile)))

			audit := newAudit(t, dir)
			audit.before = func(call, name string) error {
				if call == "readdir" && name != ".temp" {
					t.Errorf("opening or putting read the folder %s", name)
				}
				return nil
			}
			store = plain.openOn(t, dir, audit.over(systems["tuned"]))
			putBlocks(t, store, 20, 25)
			audit.setBefore(nil)
			for range 2 {
				if usage, err := store.Usage(t.Context()); err != nil || usage.Bytes != trueUsage(t, dir) {
					t.Errorf("usage is %v, %v; want %d", usage, err, trueUsage(t, dir))
				}
				must(t, store.Delete(t.Context(), blockOf(0).cid))
			}
			wantTidy(t, store, dir)
		})
	}
}

func TestAGoodUsageFileSparesTheCount(t *testing.T) {
	dir := t.TempDir()
	first, second := plain.open(t, dir), plain.open(t, dir)
	putBlocks(t, first, 0, 20)
	putBlocks(t, second, 10, 30)
	must(t, second.Delete(t.Context(), blockOf(0).cid))
	must(t, first.Close())
	must(t, second.Close())
	audit := newAudit(t, dir)
	audit.before = func(call, name string) error {
		if call == "readdir" && name != ".temp" {
			t.Errorf("the folder %s was read", name)
		}
		return nil
	}
	wantTidy(t, plain.openOn(t, dir, audit.over(systems["tuned"])), dir)
}

func TestACountDoesNotAddAnotherWritersChangesTwice(t *testing.T) {
	dir := t.TempDir()
	writer, counter := plain.open(t, dir), plain.open(t, dir)
	putBlocks(t, writer, 0, 20)
	must(t, counter.Scrub(t.Context()))
	must(t, writer.Close())
	wantTidy(t, counter, dir)
}

func TestACountBesideWriters(t *testing.T) {
	dir := t.TempDir()
	store := plain.open(t, dir)
	putBlocks(t, store, 0, 500)
	var group sync.WaitGroup
	group.Go(func() {
		for n := range 500 {
			b := blockOf(n + 500)
			if store.PutBlock(t.Context(), b.cid, b.data) != nil || store.Delete(t.Context(), blockOf(n).cid) != nil {
				t.Error("a write failed")
			}
		}
	})
	must(t, store.Backend().(*disk.Disk).WaitRecovery(t.Context()))
	group.Wait()
	wantTidy(t, store, dir)
}
