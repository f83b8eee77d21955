package disk

import (
	"context"
	"slices"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Remove implements [backend.Backend].
func (d *Disk) Remove(_ context.Context, paths []string, when backend.Durability) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if err := d.limitPending(); err != nil {
		return err
	}
	if when == backend.Sync {
		d.flusher.expect()
		defer d.flusher.finished()
	}
	paths = slices.Clone(paths)
	sortByPlace(d, paths, func(path string) string { return path })
	changes := make([]change, len(paths))
	err := parallel.Apart(len(paths), workers(), func(i int) error {
		_, err := d.removeIf(paths[i], nil)
		if err == nil { // an absent file too: whoever removed it may not have flushed
			changes[i].path = paths[i]
		}
		return err
	})
	return d.conclude(slices.DeleteFunc(changes, func(c change) bool { return c.path == "" }), when, err)
}

// Expire implements [backend.Backend].
func (d *Disk) Expire(_ context.Context, path string, cutoff time.Time) (bool, error) {
	if err := d.enterToChange(); err != nil {
		return false, err
	}
	defer d.leave()
	if err := d.limitPending(); err != nil {
		return false, err
	}
	removed, err := d.removeIf(path, func(info sys.Info) (bool, error) { return info.ModTime.Before(cutoff), nil })
	if removed {
		d.note(change{path: path})
	}
	return removed, err
}

// removeIf removes a regular file if condition is nil or, under the lock, agrees.
func (d *Disk) removeIf(path string, condition func(sys.Info) (bool, error)) (removed bool, err error) {
	// A full disk may refuse the session, and must still let us make room.
	_ = d.beginSession()
	err = d.withFolderLock(path, func() error {
		info, err := d.statFile(path)
		if err != nil {
			return err
		}
		if condition != nil {
			if agreed, err := condition(info); !agreed {
				return err
			}
		}
		err = d.account(path, -info.Size, func() error { return d.fs.Remove(path) })
		removed = err == nil
		return err
	})
	if err = d.blameDir(path, err); absent(err) {
		return false, nil
	}
	return removed, d.pathError("remove", path, err)
}
