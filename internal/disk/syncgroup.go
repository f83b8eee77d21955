package disk

import (
	"errors"
	"strings"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// syncWorkers is how many fsyncs run at once, and so share a journal commit.
	syncWorkers = 32
	// maxKnownFolders covers next-to-last/3 twice over.
	maxKnownFolders = 64 << 10
)

// knownFolder is what flushes have learnt of a folder.
type knownFolder struct {
	// elsewhere means on another mount, which SyncAll does not reach.
	elsewhere bool
	// durable says that its own name is. Whoever made it may not have flushed the root.
	durable bool
}

// syncGroup makes temps and changes durable, by one call for the whole file
// system where that is cheaper, and otherwise one for each file and folder.
func (d *Disk) syncGroup(temps []*temp, changes []change) error {
	count := len(temps) + len(changes)
	if count == 0 {
		return nil
	}
	f := &d.flusher
	if f.folders == nil || len(f.folders) > maxKnownFolders {
		f.folders = map[string]*knownFolder{}
	}
	var bytes int64
	for _, t := range temps {
		bytes += t.size
	}
	for _, c := range changes {
		bytes += c.size
	}

	start := time.Now()
	all := d.traits.Native && f.policy.allows(count, bytes)
	if all {
		err := d.fs.SyncAll()
		f.policy.didSyncAll(count, bytes, time.Since(start))
		if all = err == nil; !all && !errors.Is(err, errors.ErrUnsupported) {
			return d.fail(d.pathError("sync", "", err))
		}
	}
	if err := d.syncEach(temps, changes, all); err != nil {
		return d.fail(err)
	}
	if !all {
		f.policy.didSyncEach(time.Since(start))
	}
	return nil
}

// syncEach flushes one by one whatever a SyncAll has not.
func (d *Disk) syncEach(temps []*temp, changes []change, afterSyncAll bool) error {
	var steps []func() error
	for _, t := range temps {
		if afterSyncAll && !d.knowFolder(t.folder).elsewhere {
			continue
		}
		if t.name == "" && len(temps) > 1 {
			t.file.StartSync()
		}
		steps = append(steps, func() error {
			t.flushError = t.sync() // fails its own writer only: nothing was promised for it yet
			return nil
		})
	}
	var rooted []*knownFolder
	planned := map[string]bool{}
	var folderSteps []func() error
	plan := func(steps *[]func() error, sync func(string) error, name string) {
		if !planned[name] {
			planned[name] = true
			*steps = append(*steps, func() error { return d.syncName(sync, name) })
		}
	}
	for _, c := range changes {
		folder := folderOf(c.path)
		known := d.knowFolder(folder)
		if afterSyncAll && !known.elsewhere {
			continue
		}
		if c.data || c.linked && (known.elsewhere || !d.traits.Logged) {
			plan(&steps, d.fs.SyncFile, c.path)
		}
		if plan(&folderSteps, d.fs.SyncDir, folder); !known.durable {
			rooted = append(rooted, known)
		}
	}
	flushedRoot := d.flusher.flushedRoot
	if len(rooted) > 0 {
		if flushedRoot = d.settledRootTime(); flushedRoot.IsZero() || !flushedRoot.Equal(d.flusher.flushedRoot) {
			plan(&folderSteps, d.fs.SyncDir, ".")
		}
	}
	// A file in a window may be removed before we reach it. Its name must then be
	// durably gone before the window moves, so its folder has to come after it.
	if !d.window.recorded.open() && !d.recovering() {
		steps, folderSteps = append(steps, folderSteps...), nil
	}
	if err := d.runSyncs(steps, folderSteps); err != nil {
		return err
	}
	for _, known := range rooted {
		known.durable = true
	}
	d.flusher.flushedRoot = flushedRoot
	return nil
}

// settledRootTime is the root's time if any later change is sure to alter it, or
// else zero. While it stays the same, one flush of the root serves every folder.
func (d *Disk) settledRootTime() time.Time {
	const clockTick = 20 * time.Millisecond
	info, err := d.fs.Stat(".")
	// With no fraction, the file system may count whole seconds.
	if err != nil || !d.traits.Native || info.ModTime.Nanosecond() == 0 || time.Since(info.ModTime) < clockTick {
		return time.Time{}
	}
	return info.ModTime
}

func (d *Disk) runSyncs(first, second []func() error) error {
	if len(first)+len(second) == 0 {
		return nil
	}
	workers := max(1, min(syncWorkers, sys.DescriptorLimit()/8))
	for _, steps := range [][]func() error{first, second} {
		if err := parallel.Each(len(steps), workers, func(i int) error { return steps[i]() }); err != nil {
			return err
		}
	}
	return d.pathError("sync", "", d.fs.SyncDrive())
}

func (d *Disk) syncName(sync func(string) error, name string) error {
	if err := sync(name); !absent(err) {
		return d.pathError("sync", name, err)
	}
	return nil
}

// knowFolder takes a folder that it cannot look at to be elsewhere, this time.
func (d *Disk) knowFolder(folder string) *knownFolder {
	if known := d.flusher.folders[folder]; known != nil {
		return known
	}
	info, err := d.fs.Stat(folder)
	if err != nil {
		return &knownFolder{elsewhere: true}
	}
	known := &knownFolder{elsewhere: info.Device != d.traits.Device}
	d.flusher.folders[strings.Clone(folder)] = known
	return known
}
