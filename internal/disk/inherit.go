package disk

import (
	"cmp"
	"errors"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

// flushInherited covers what killed writers left unflushed: a caller may have
// read those blocks, and be about to pin them.
func (d *Disk) flushInherited() error {
	if !d.flusher.inherited.Swap(false) {
		return nil
	}
	done, err := d.syncAll()
	if done {
		return nil
	}
	found, findErr := d.findLeftovers()
	for _, c := range found.crashes { // the page cache may no longer stand for the drive
		_ = d.fs.Replace(c.path(crashedSuffix), c.path(lostSuffix))
	}
	if err = cmp.Or(err, findErr); err != nil {
		return d.pathError("read", tempFolder, err)
	}
	entries, err := d.entriesOf(".")
	if err == nil {
		err = parallel.Each(len(entries), workers(), func(i int) error { return d.flushInheritedIn(entries[i].Name, found.crashes) })
	}
	return d.pathError("sync", "", cmp.Or(err, d.fs.SyncDir(".")))
}

// flushInheritedIn does for one entry of the root what SyncAll would have done.
func (d *Disk) flushInheritedIn(dir string, crashes []crash) error {
	info, err := d.fs.Stat(dir)
	if unresolved(err) || err == nil && (info.Type != sys.Dir || info.Device != d.traits.Device || !visibleFolder(dir)) {
		return nil
	} else if err != nil {
		return d.pathError("sync", dir, err)
	}
	for _, c := range crashes {
		if info.ModTime.Before(c.Since) {
			continue
		}
		err := d.fs.ReadDir(dir, func(entries []sys.Entry) error {
			for _, e := range entries {
				path := dir + "/" + e.Name
				if err := d.flushIfInherited(path, c); err != nil && !absent(err) {
					return d.pathError("sync", path, err)
				}
			}
			return nil
		})
		if err = errors.Join(err, d.fs.SyncDir(dir)); err != nil {
			return d.pathError("sync", dir, err)
		}
	}
	return nil
}

// flushIfInherited passes over a file that is hidden as torn, since no caller can have read it.
func (d *Disk) flushIfInherited(path string, c crash) error {
	born, err := d.fs.Born(path)
	if err != nil || !c.covers(born) {
		return err
	}
	if err := d.hideTorn(path); err != nil {
		return err
	}
	return d.syncFromWindow(path, c.Hashed)
}
