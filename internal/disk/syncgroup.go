package disk

import (
	"strings"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// syncWorkers is how many fsyncs run at once, and so share a journal commit.
	syncWorkers = 32
	// listRootAt is the flush of the root that vouches for all its folders at once.
	// A command that writes a few blocks does not get that far.
	listRootAt = 4
)

// syncGroup makes temps and changes durable, by one call for the whole file
// system where that is cheaper, and otherwise one for each file and folder.
func (d *Disk) syncGroup(temps []*temp, changes []change) error {
	count := len(temps) + len(changes)
	if count == 0 {
		return nil
	}
	f := &d.flusher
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
		var err error
		if all, err = d.syncAll(); err != nil {
			return d.fail(err)
		}
		f.policy.didSyncAll(count, bytes, time.Since(start))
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
		if afterSyncAll && !d.elsewhere(t.folder) {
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
	f := &d.flusher
	var rooted []string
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
		if afterSyncAll && !d.elsewhere(folder) {
			continue
		}
		if c.size > 0 { // it has a seal, or else its name is its hash
			plan(&steps, func(path string) error { return d.syncFromWindow(path, true) }, c.path)
		} else if c.data || c.linked && (!d.traits.Logged || d.elsewhere(folder)) {
			plan(&steps, d.fs.SyncFile, c.path)
		}
		if plan(&folderSteps, d.fs.SyncDir, folder); !f.durableFolders[folder] {
			rooted = append(rooted, folder)
		}
	}
	if len(rooted) > 0 {
		plan(&folderSteps, d.fs.SyncDir, ".")
		if f.rootFlushes++; f.rootFlushes == listRootAt {
			present, _ := d.entriesOf(".") // any that it misses get their own flush
			for _, entry := range present {
				if entry.Type == sys.Dir {
					rooted = append(rooted, entry.Name)
				}
			}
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
	if f.durableFolders == nil || len(f.durableFolders) > maxKnownFolders {
		f.durableFolders = map[string]bool{}
	}
	for _, folder := range rooted {
		f.durableFolders[strings.Clone(folder)] = true
	}
	return nil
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
	err := sync(name)
	if absent(err) { // it was removed, unless its drive has gone
		dir, _, _ := strings.Cut(name, "/")
		return d.checkDir(dir)
	}
	return d.pathError("sync", name, err)
}
