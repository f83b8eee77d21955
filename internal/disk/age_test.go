package disk_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// lag is more than the file system's clock can be behind.
const lag = 25 * time.Millisecond

func wantNewerThan(t *testing.T, store *flatfs.Store, c cid.Cid, moment time.Time) {
	t.Helper()
	info, err := store.Stat(t.Context(), c)
	if err != nil || info.ModTime.Before(moment.Add(-lag)) {
		t.Errorf("%s looks %v older than it is: %v", info.Path, moment.Sub(info.ModTime), err)
	}
}

func TestAStagedBlockIsDatedFromItsCommit(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		for _, touchError := range []error{nil, syscall.EPERM} {
			store, audit := s.openAudited(t)
			fresh, damaged := sizedBlock(0, 2<<20), sizedBlock(1, 2<<20)
			must(t, store.PutBlock(t.Context(), damaged.cid, damaged.data))
			must(t, os.Truncate(fileOf(t, audit.root, s.format, damaged), 1))
			audit.setBefore(func(call, _ string) error { return map[string]error{"touch": touchError}[call] })

			batch := store.NewBatch()
			for _, b := range []block{fresh, damaged} {
				must(t, batch.PutBlockReader(t.Context(), b.cid, bytes.NewReader(b.data)))
			}
			for _, staged := range tempFiles(t, audit.root) {
				must(t, os.Chtimes(staged, time.Time{}, time.Now().Add(-48*time.Hour)))
			}
			committed := time.Now()
			must(t, batch.Commit(t.Context()))
			wantNewerThan(t, store, fresh.cid, committed)
			wantNewerThan(t, store, damaged.cid, committed)
		}
	})
}

func TestABlockIsDatedFromTheEndOfItsFlush(t *testing.T) {
	for system := range systems {
		store, audit := setup{system: system, format: flatfs.FlatFS, sync: true}.openAudited(t)
		batch := store.NewBatch()
		for n := range 2 {
			must(t, batch.PutBlock(t.Context(), blockOf(n).cid, blockOf(n).data))
		}
		var flushed time.Time
		audit.setBefore(func(call, _ string) error {
			if strings.HasPrefix(call, "sync") && flushed.IsZero() {
				time.Sleep(3 * lag)
				flushed = time.Now()
			}
			return nil
		})
		must(t, batch.Commit(t.Context()))
		wantNewerThan(t, store, blockOf(0).cid, flushed)
	}
}

func TestASecondNameIsDatedFromItsLink(t *testing.T) {
	for _, system := range systems {
		dir := t.TempDir()
		audit := newAudit(t, dir)
		d := openDisk(t, dir, audit.over(system))
		audit.setBefore(func(call, name string) error {
			if call == "open" && name == "BB/second" { // as if the rest of a batch had taken that long
				return os.Chtimes(filepath.Join(dir, "AA", "first"), time.Time{}, time.Now().Add(-time.Hour))
			}
			return nil
		})
		must(t, d.Write(t.Context(), []backend.Write{{Paths: []string{"AA/first", "BB/second"}, Data: []byte("a value")}}, backend.NoSync))
		if removed, err := d.Expire(t.Context(), "BB/second", time.Now().Add(-time.Minute)); removed || err != nil {
			t.Errorf("the new name expired: %v", err)
		}
	}
}
