package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

// closeGrace is how long Close lets recovery run. The next Open takes up the rest.
const closeGrace = 10 * time.Second

// errTorn is a file that a power cut left unfinished. It counts as absent.
var errTorn = fmt.Errorf("never finished: %w", fs.ErrNotExist)

// recovery deals with the windows of crashed writers. A file born in one is a
// suspect: it is checked before each use until a pass over all of them is done.
type recovery struct {
	crashes atomic.Pointer[[]crash]
	judge   backend.Judge

	cancel context.CancelFunc
	done   chan struct{} // nil if there is no pass
	err    error         // the pass's, once done
}

// StartRecovery implements [backend.Recoverer].
func (d *Disk) StartRecovery(judge backend.Judge) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	found, err := d.reap()
	if err != nil || len(found.crashes) == 0 {
		return d.pathError("read", tempFolder, err)
	}
	now := wallClock()
	for i, c := range found.crashes {
		// What is written from now on is not the crash's, unless the clock is unset.
		if now.After(c.Since) && now.Before(c.Until) {
			found.crashes[i].Until = now
		}
	}
	r := &d.recovery
	r.judge = judge
	r.crashes.Store(&found.crashes)
	if d.readOnly {
		return nil
	}
	d.flusher.inherited.Store(d.traits.Native)
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		if r.err = d.recoverAll(ctx, found.crashes); r.err != nil {
			log.Warnw("recovery from an unclean stop is unfinished", "error", r.err)
		}
	}()
	return nil
}

// Settle implements [backend.Recoverer].
func (d *Disk) Settle(ctx context.Context) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if r := &d.recovery; r.done != nil {
		if err := d.await(ctx, r.done); err != nil {
			return err
		}
		if r.err != nil {
			return r.err
		}
	}
	return d.recountNow(ctx)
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
	if r.done != nil {
		defer r.cancel()
		defer time.AfterFunc(closeGrace, r.cancel).Stop()
		<-r.done
	}
}

func (d *Disk) recovering() bool { return d.recovery.crashes.Load() != nil }

// hideTorn fails with errTorn if the file is a suspect and is not whole.
func (d *Disk) hideTorn(path string) error {
	_, err := d.examine(path)
	return err
}

// examine says whether a file was born in a crashed window, and checks it if
// the page cache may since have been lost.
func (d *Disk) examine(path string) (suspect bool, err error) {
	crashes := d.recovery.crashes.Load()
	if crashes == nil || folderOf(path) == "." || path[0] == '.' {
		return false, nil
	}
	born, err := d.fs.Born(path)
	if err != nil {
		return false, err
	}
	for _, c := range *crashes {
		if born.Before(c.Since) || born.After(c.Until) {
			continue
		}
		suspect = true
		info, err := d.statFile(path)
		if err != nil {
			return true, err
		}
		if !d.cacheSurvived(c, info) {
			return true, d.checkWhole(path)
		}
	}
	return suspect, nil
}

// cacheSurvived is true when only the process died. Its files are then whole,
// and one that is not was damaged afterwards, which is not ours to delete.
func (d *Disk) cacheSurvived(c crash, file sys.Info) bool {
	return c.Mount != "" && c.Mount == d.traits.Mount && file.Device == d.traits.Device
}

func (d *Disk) checkWhole(path string) error {
	file, size, err := d.openFile(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	file.DropCache() // after a failed flush, clean pages need not be on the drive
	content := io.NewSectionReader(file, 0, size)
	seal, err := file.Seal()
	if err != nil {
		return err
	}
	var whole bool
	if seal == nil {
		whole, err = d.recovery.judge(path, content)
	} else {
		sum := xxh3.New()
		_, err = io.Copy(sum, content)
		whole = bytes.Equal(seal, sealOf(sum.Sum64()))
	}
	if err == nil && !whole {
		return errTorn
	}
	return err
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
		path := tempFolder + "/" + c.owner + "." + crashedSuffix
		if err := d.fs.Remove(path); err != nil && !absent(err) {
			return d.pathError("remove", path, err)
		}
	}
	return d.pathError("sync", tempFolder, errors.Join(d.fs.SyncDir(tempFolder), d.fs.SyncDrive()))
}

func (d *Disk) recoverFolder(ctx context.Context, folder string, crashes []crash) error {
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
			if err := d.recoverFile(folder + "/" + e.Name); err != nil && !absent(err) && failure == nil {
				failure = d.writeError(folder+"/"+e.Name, err)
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
