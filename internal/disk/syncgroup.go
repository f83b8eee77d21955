package disk

import (
	"errors"
	"maps"
	"slices"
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

// syncGroup makes temps and changes durable, by one call for the whole file
// system where that is cheaper, and otherwise one for each file and folder.
func (d *Disk) syncGroup(temps []*temp, changes []change) error {
	if len(temps)+len(changes) == 0 {
		return nil
	}
	folders := map[string]uint64{}
	var bytes int64
	for _, c := range changes {
		folders[folderOf(c.path)] = 0
		bytes += c.size
	}
	for _, t := range temps {
		bytes += t.size
	}
	anyNew, err := d.findDevices(folders)
	if err != nil {
		return d.fail(err)
	}

	policy, count := &d.flusher.policy, len(temps)+len(changes)
	start := time.Now()
	all := d.traits.Native && policy.allows(count, bytes)
	if all {
		err = d.fs.SyncAll()
		policy.didSyncAll(count, bytes, time.Since(start))
		if errors.Is(err, errors.ErrUnsupported) {
			all = false
		} else if err != nil {
			return d.fail(d.pathError("sync", "", err))
		}
	}
	// SyncAll does not reach a folder on another mount.
	covered := func(device uint64) bool { return all && device == d.traits.Device }
	temps = slices.DeleteFunc(temps, func(t *temp) bool { return all && d.onRootDevice(t) })
	steps := tempSteps(temps)
	seen := map[string]bool{}
	for _, c := range changes {
		if c.data && !covered(folders[folderOf(c.path)]) && !seen[c.path] {
			seen[c.path] = true
			steps = append(steps, d.syncStep(d.fs.SyncFile, c.path))
		}
	}
	for folder, device := range folders {
		if !covered(device) {
			steps = append(steps, d.syncStep(d.fs.SyncDir, folder))
		}
	}
	if _, has := folders["."]; anyNew && !all && !has {
		steps = append(steps, d.syncStep(d.fs.SyncDir, "."))
	}
	if len(steps) > 0 {
		workers := max(1, min(syncWorkers, sys.DescriptorLimit()/8))
		if err := parallel.Each(len(steps), workers, func(i int) error { return steps[i]() }); err != nil {
			return d.fail(err)
		}
		if err := d.fs.SyncDrive(); err != nil {
			return d.fail(d.pathError("sync", "", err))
		}
	}
	if !all {
		policy.didSyncEach(time.Since(start))
	}
	d.flusher.rememberFolders(folders)
	return nil
}

func (d *Disk) onRootDevice(t *temp) bool {
	var info sys.Info
	var err error
	if t.name == "" {
		info, err = t.file.Stat()
	} else {
		info, err = d.fs.Stat(tempFolder)
	}
	return err == nil && info.Device == d.traits.Device
}

// tempSteps fail only the temp's own writer: nothing was promised for it yet.
func tempSteps(temps []*temp) []func() error {
	steps := make([]func() error, len(temps))
	for i, t := range temps {
		if t.name == "" && len(temps) > 1 {
			t.file.StartSync()
		}
		steps[i] = func() error {
			t.flushError = t.sync()
			return nil
		}
	}
	return steps
}

func (d *Disk) syncStep(sync func(string) error, name string) func() error {
	return func() error {
		if err := sync(name); !absent(err) {
			return d.pathError("sync", name, err)
		}
		return nil
	}
}

// findDevices fills in each folder's device, and says whether any folder is new
// to us. Whoever made such a folder may not have flushed the root.
func (d *Disk) findDevices(folders map[string]uint64) (anyNew bool, err error) {
	f := &d.flusher
	var unknown []string
	f.mu.Lock()
	for folder := range folders {
		device, known := f.devices[folder]
		if folders[folder] = device; !known {
			unknown = append(unknown, folder)
		}
	}
	f.mu.Unlock()
	for _, folder := range unknown {
		info, err := d.fs.Stat(folder)
		if absent(err) {
			delete(folders, folder)
			continue
		} else if err != nil {
			return false, d.pathError("sync", folder, err)
		}
		folders[folder], anyNew = info.Device, true
	}
	return anyNew, nil
}

func (f *flusher) rememberFolders(folders map[string]uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.devices == nil || len(f.devices) > maxKnownFolders {
		f.devices = map[string]uint64{}
	}
	maps.Copy(f.devices, folders)
}
