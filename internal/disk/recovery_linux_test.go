package disk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func failing(call, suffix string, err error) func(string, string) error {
	return func(made, name string) error {
		if made == call && strings.HasSuffix(name, suffix) {
			return err
		}
		return nil
	}
}

func (s setup) openFailing(t *testing.T, dir string, before func(call, name string) error) *flatfs.Store {
	audit := newAudit(t, dir)
	audit.before = before
	return s.openOn(t, dir, audit.over(systems[s.system]))
}

func TestRecoverySparesEncryptedValuesWithoutChecksums(t *testing.T) {
	s := setup{system: "portable", format: flatfs.FlatFS, skipVerify: true}
	if dir, _, is := asWorker(); is {
		store := s.openFailing(t, dir, failing("checksum", "", syscall.ENOTSUP))
		for n := range 5 {
			must(t, store.PutBlock(t.Context(), disguised(n).cid, disguised(n).data))
		}
		fmt.Println(0)
		time.Sleep(time.Minute)
	}
	dir := t.TempDir()
	startWorker(t, dir, 0).killAfter(t, 1)
	s.skipVerify = false
	wantTidy(t, s.open(t, dir), dir)
	for n := range 5 {
		if _, err := os.Stat(fileOf(t, dir, s.format, disguised(n))); err != nil {
			t.Error(err)
		}
	}
}

// Damage that is not a crash's doing must stay, though it is born in the crash's lease.
func TestRecoverySparesOthersDamage(t *testing.T) {
	if dir, _, is := asWorker(); is {
		putAndHang(t, dir)
	}
	v := powercut.New(t, "ext4", 64<<20)
	dir, copied := filepath.Join(v.Dir, "store"), filepath.Join(t.TempDir(), "copy")
	bystander := plain.open(t, dir)
	startWorker(t, dir, 0).killAfter(t, 1)
	must(t, exec.Command("cp", "-r", dir, copied).Run())
	putBlocks(t, bystander, 1, 2)
	must(t, errors.Join(bystander.Sync(t.Context()), bystander.Close()))
	v.Remount()
	for n, dir := range []string{copied, dir} {
		must(t, os.Truncate(fileOf(t, dir, plain.format, blockOf(n)), 3))
		store := plain.open(t, dir)
		if err := store.Scrub(t.Context()); !errors.Is(err, flatfs.ErrCorrupt) {
			t.Errorf("%s: Scrub gave %v, want the damage", dir, err)
		}
		must(t, store.Close())
	}
}

func TestSyncCoversAKilledWriter(t *testing.T) {
	for system := range systems {
		t.Run(system, func(t *testing.T) {
			if dir, _, is := asWorker(); is {
				putAndHang(t, dir)
			}
			v := powercut.New(t, "ext4", 64<<20)
			store := setup{system: system, format: plain.format}.open(t, v.Dir)
			startWorker(t, v.Dir, 0).killAfter(t, 1)
			must(t, store.Sync(t.Context()))
			cut(v, store)
			wantWhole(t, plain.open(t, v.Dir), 0, 1)
		})
	}
}

// A program that is shutting down often syncs with a context that has ended.
func TestSyncAfterRecoveryIgnoresItsContext(t *testing.T) {
	store := plain.open(t, crashedStore(t))
	must(t, store.Scrub(t.Context()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 30 {
		must(t, store.Sync(ended))
	}
}

func TestAKilledWritersFailedFlushIsRemembered(t *testing.T) {
	if dir, _, is := asWorker(); is {
		putAndHang(t, dir)
	}
	v := powercut.New(t, "ext4", 64<<20)
	startWorker(t, v.Dir, 0).killAfter(t, 1)
	second := plain.openFailing(t, v.Dir, failing("sync-all", "", syscall.EIO))
	if second.Sync(t.Context()) == nil || second.Close() == nil {
		t.Error("the failure was not reported")
	}
	must(t, os.Truncate(fileOf(t, v.Dir, plain.format, blockOf(0)), 5)) // as if the pages were dropped
	third := plain.open(t, v.Dir)
	if wholeOrAbsent(t, third, blockOf(0)) {
		t.Error("the block is back")
	}
	wantTidy(t, third, v.Dir)
}

func TestTheClockIsBehindAfterAReboot(t *testing.T) {
	v, s := powercut.New(t, "ext4", 64<<20), setup{system: "portable", format: flatfs.FlatFS}
	store := s.open(t, v.Dir)
	putBlocks(t, store, 0, 1)
	restored := time.Now()
	time.Sleep(30 * time.Millisecond)
	putBlocks(t, store, 1, 5)
	cut(v, store)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(restored))
		wholeOrAbsent(t, s.open(t, v.Dir), blockOf(2))
	})
}

func TestAMovedFileIsFlushed(t *testing.T) {
	v := powercut.New(t, "ext4", 64<<20)
	d := openDisk(t, v.Dir, systems["portable"])
	must(t, d.Write(t.Context(), []backend.Write{{Paths: []string{"AA/x"}, Data: blockOf(1).data}}, backend.NoSync))
	must(t, errors.Join(d.Move(t.Context(), "AA/x", "BB/x"), d.Close()))
	v.Cut()
	if data, err := os.ReadFile(filepath.Join(v.Dir, "BB", "x")); !bytes.Equal(data, blockOf(1).data) {
		t.Errorf("%d bytes are left, %v", len(data), err)
	}
}

// A file that is removed before its flush must not come back, torn, outside the window.
func TestAWindowsDirsAreFlushedAfterItsFiles(t *testing.T) {
	store, audit := setup{system: "portable", format: flatfs.FlatFS}.openAudited(t)
	putBlocks(t, store, 0, 2)
	files := 0
	audit.setBefore(func(call, name string) error {
		if call == "sync-file" {
			audit.mu.Unlock()
			time.Sleep(20 * time.Millisecond)
			audit.mu.Lock()
			files++
		} else if call == "sync-dir" && files < 2 {
			t.Errorf("%s was flushed before its file", name)
		}
		return nil
	})
	must(t, store.Sync(t.Context()))
}

func TestARefusedDeleteStopsNothingElse(t *testing.T) {
	store, audit := plain.openAudited(t)
	putBlocks(t, store, 0, 1)
	must(t, store.Sync(t.Context()))
	shard := filepath.Base(filepath.Dir(fileOf(t, "", plain.format, blockOf(0))))
	audit.setBefore(func(_, name string) error { return failing("", shard, syscall.EACCES)("", name) })
	if err := store.Delete(t.Context(), blockOf(0).cid); !errors.Is(err, syscall.EACCES) {
		t.Errorf("Delete gave %v", err)
	}
	must(t, store.Sync(t.Context()))
}

func TestACountThatCannotBeSaved(t *testing.T) {
	dir := t.TempDir()
	must(t, plain.open(t, dir).Close())
	store := plain.openFailing(t, dir, failing("create", "usage", syscall.ENOSPC))
	putBlocks(t, store, 0, 20)
	must(t, errors.Join(store.Scrub(t.Context()), store.Close()))
	wantTidy(t, plain.open(t, dir), dir)
}

func TestAReaderNoticesAKill(t *testing.T) {
	if dir, _, is := asWorker(); is {
		putAndHang(t, dir)
	}
	dir, s := t.TempDir(), plain
	must(t, errors.Join(s.open(t, dir).Close(), os.Remove(filepath.Join(dir, backend.UsageFile))))
	s.readOnly = true
	reader := s.open(t, dir)
	for range 2 {
		if usage, err := reader.Usage(t.Context()); err != nil || usage.Bytes != trueUsage(t, dir) {
			t.Errorf("usage is %v, %v; want %d", usage, err, trueUsage(t, dir))
		}
		startWorker(t, dir, 0).killAfter(t, 1)
	}
}
