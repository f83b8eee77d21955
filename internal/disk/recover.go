package disk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

// closeGrace is how long Close lets recovery run. The next Open takes up the rest.
const closeGrace = 10 * time.Second

// recovery deals with the windows of crashed writers. A file born in one is a
// suspect: it is checked before each use until a pass over all of them is done.
type recovery struct {
	judge   atomic.Pointer[backend.VerifyFunc]
	crashes atomic.Pointer[[]crash]
	pass    atomic.Pointer[pass] // the latest, if any

	mu sync.Mutex // guards the rest
	// adopted has the owners of the crashes that a pass has taken on.
	adopted []string
}

type pass struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // once done
}

func (p *pass) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// StartRecovery implements [backend.Local].
func (d *Disk) StartRecovery(names backend.Names) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	if !d.shards.CompareAndSwap(nil, &names.IsShard) {
		return nil
	}
	d.recovery.judge.Store(&names.Verify)
	_, err := d.adoptCrashes()
	return err
}

// adoptCrashes looks for dead writers, and starts a pass over their windows.
func (d *Disk) adoptCrashes() (leftovers, error) {
	r := &d.recovery
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.judge.Load() == nil { // the folder may be no store, and is not ours to tidy
		found, err := d.findLeftovers()
		return found, d.pathError("read", tempFolder, err)
	}
	found, err := d.reap()
	isNew := func(c crash) bool { return !slices.Contains(r.adopted, c.owner) }
	if err != nil || !slices.ContainsFunc(found.crashes, isNew) {
		return found, d.pathError("read", tempFolder, err)
	}
	d.flusher.inherited.Store(d.traits.Native && !d.readOnly)
	if r.pass.Load().running() {
		return found, nil // the next look takes them on
	}
	now := wallClock()
	r.adopted = nil
	for i, c := range found.crashes {
		r.adopted = append(r.adopted, c.owner)
		// What is written from now on is not the crash's. After a reboot the clock may be behind.
		if sameBoot(c.Mount, d.traits.Mount) && now.After(c.Since) && now.Before(c.Until) {
			found.crashes[i].Until = now
		}
	}
	r.crashes.Store(&found.crashes)
	if d.readOnly {
		return found, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &pass{cancel: cancel, done: make(chan struct{})}
	r.pass.Store(p)
	go func() {
		defer close(p.done)
		defer cancel()
		if p.err = d.recoverAll(ctx, found.crashes); p.err != nil {
			log.Warnw("recovery from an unclean stop is unfinished", "error", p.err)
		}
	}()
	return found, nil
}

func sameBoot(mount, other string) bool {
	boot, _, known := strings.Cut(mount, "/")
	return known && strings.HasPrefix(other, boot+"/")
}

// awaitRecovery waits for the running pass, if any.
func (d *Disk) awaitRecovery(ctx context.Context) error {
	if p := d.recovery.pass.Load(); p.running() {
		return d.await(ctx, p.done)
	}
	return nil
}

// WaitRecovery implements [backend.Local].
func (d *Disk) WaitRecovery(ctx context.Context) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if r := &d.recovery; r.failure() != nil { // the cause may be gone, as when a drive has been mounted
		r.mu.Lock()
		r.adopted = nil
		r.mu.Unlock()
		if _, err := d.adoptCrashes(); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.awaitRecovery(ctx), d.recovery.failure()); err != nil {
		return err
	}
	return d.recountNow(ctx)
}

// failure is the error of the latest pass, once that has ended.
func (r *recovery) failure() error {
	if p := r.pass.Load(); p != nil && !p.running() {
		return p.err
	}
	return nil
}

// await waits for done without holding up Close.
func (d *Disk) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-d.closing.Done():
		return backend.ErrClosed
	}
}

func (r *recovery) stop() {
	if p := r.pass.Load(); p != nil {
		defer time.AfterFunc(closeGrace, p.cancel).Stop()
		<-p.done
	}
}

// recoverAll removes the torn files, flushes the other suspects, and only then
// forgets the windows. Several processes may run it at once, or be cut off in it.
func (d *Disk) recoverAll(ctx context.Context, crashes []crash) error {
	folders, err := d.folders(ctx)
	if err != nil {
		return err
	}
	failures := make([]error, len(folders))
	err = parallel.Each(len(folders), workers(), func(i int) error {
		failures[i] = d.recoverFolder(ctx, folders[i], crashes)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if err := d.flush(request{barrier: true}); err != nil {
		return err
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return failures[i]
	}
	d.recovery.crashes.Store(nil)
	for _, c := range crashes {
		for _, path := range []string{c.path(crashedSuffix), c.path(lostSuffix)} {
			if err := d.fs.Remove(path); err != nil && !absent(err) {
				return d.pathError("remove", path, err)
			}
		}
	}
	return d.pathError("sync", tempFolder, errors.Join(d.fs.SyncDir(tempFolder), d.fs.SyncDrive()))
}

func (d *Disk) recoverFolder(ctx context.Context, folder string, crashes []crash) error {
	if err := d.checkDir(folder); err != nil {
		return err
	}
	info, err := d.fs.Stat(folder)
	if err != nil {
		return d.pathError("recover", folder, err)
	}
	mayBeTorn := func(c crash) bool { return !info.ModTime.Before(c.Since) && !d.cacheSurvived(c, info) }
	if d.traits.Native && info.Device == d.traits.Device && !slices.ContainsFunc(crashes, mayBeTorn) {
		return nil // the inherited flush is all that it needs
	}
	var failure error
	err = d.fs.ReadDir(folder, func(entries []sys.Entry) error {
		for _, e := range entries {
			path := folder + "/" + e.Name
			if err := d.blameDir(path, d.recoverFile(path)); err != nil && !absent(err) && failure == nil {
				failure = d.pathError("recover", path, err)
			}
		}
		return errors.Join(ctx.Err(), d.limitPending())
	})
	return errors.Join(failure, d.pathError("recover", folder, err))
}

func (d *Disk) recoverFile(path string) error {
	suspect, err := d.examine(path)
	if errors.Is(err, errTorn) {
		// Again under the lock: a writer may have replaced it.
		_, err = d.removeIf(path, func(sys.Info) (bool, error) {
			if err := d.hideTorn(path); !errors.Is(err, errTorn) {
				return false, err
			}
			return true, nil
		})
	}
	if suspect && err == nil {
		d.note(change{path: path, data: true})
	}
	return err
}
