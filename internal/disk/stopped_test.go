//go:build unix

package disk_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
)

// holdLock does what a process does that is stopped at the wrong moment.
func holdLock(t *testing.T, dir string) (release func()) {
	file, err := os.Open(dir)
	must(t, err)
	must(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	release = func() { _ = file.Close() }
	t.Cleanup(release)
	return release
}

func TestNoFlushWaitsForAStoppedProcess(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			must(t, s.open(t, dir).Close())
			must(t, os.WriteFile(filepath.Join(dir, ".temp", "caslfs-DEAD.session"), nil, 0o600))
			release := holdLock(t, filepath.Join(dir, ".temp"))
			audit, start := newAudit(t, dir), time.Now()
			store := s.openOn(t, dir, audit.over(systems[s.system]))
			putBlocks(t, store, 0, 10)
			if must(t, store.Sync(t.Context())); time.Since(start) > 0 {
				t.Errorf("opening, writing and syncing waited %v", time.Since(start))
			}
			for round := 1; round < 4; round++ {
				putBlocks(t, store, 10*round, 10*round+10)
				if time.Sleep(time.Second); len(audit.volatile()) > 0 {
					t.Errorf("a second later, a power cut could take %v", audit.volatile())
				}
			}
			start = time.Now()
			if must(t, store.Close()); time.Since(start) > 2*time.Second {
				t.Errorf("Close waited %v", time.Since(start))
			}
			release()
			wantTidy(t, s.open(t, dir), dir)
		})
	})
}

func TestAWaitForAStoppedProcessCanBeEnded(t *testing.T) {
	b := blockOf(0)
	for name, call := range map[string]func(context.Context, *flatfs.Store) error{
		"put":    func(ctx context.Context, store *flatfs.Store) error { return store.PutBlock(ctx, b.cid, b.data) },
		"delete": func(ctx context.Context, store *flatfs.Store) error { return store.Delete(ctx, b.cid) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				store, other := plain.open(t, dir), plain.open(t, dir)
				putBlocks(t, store, 0, 1)
				release := holdLock(t, filepath.Dir(fileOf(t, dir, plain.format, b)))

				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if err := call(ctx, store); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("with a deadline: %v", err)
				}
				ended, waited := make(chan error), make(chan error)
				go func() { ended <- call(t.Context(), store) }()
				go func() { waited <- call(t.Context(), other) }()
				time.Sleep(time.Minute)
				must(t, store.Close())
				if err := <-ended; !errors.Is(err, flatfs.ErrClosed) {
					t.Errorf("after Close: %v", err)
				}
				wantWhole(t, other, 0, 1)
				release()
				must(t, <-waited)
			})
		})
	}
}

func TestCloseWithManyCallsBehindAStoppedProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, b := t.TempDir(), blockOf(0)
		audit := newAudit(t, dir)
		store := plain.openOn(t, dir, audit.over(systems[plain.system]))
		putBlocks(t, store, 0, 1)
		holdLock(t, filepath.Dir(fileOf(t, dir, plain.format, b)))
		for range 50 {
			go func() { _ = store.Delete(t.Context(), b.cid) }()
		}
		synctest.Wait()
		start, closed := time.Now(), make(chan error)
		go func() { closed <- store.Close() }()
		if synctest.Wait(); len(audit.volatile()) > 0 {
			t.Errorf("while Close waits, a power cut could take %v", audit.volatile())
		}
		if must(t, <-closed); time.Since(start) > 2*time.Second {
			t.Errorf("Close waited %v", time.Since(start))
		}
	})
}
