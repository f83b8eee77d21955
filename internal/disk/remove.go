package disk

import (
	"context"
	"slices"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Remove implements [backend.Backend].
func (d *Disk) Remove(ctx context.Context, paths []string, durability backend.Durability) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	if durability == backend.Sync {
		d.commits.BeginSynced()
		defer d.commits.EndSynced()
	}
	changes := make([]commit.Change, len(paths))
	err := parallel.Each(len(paths), tree.Workers(), func(i int) error {
		_, err := d.removeIf(ctx, paths[i], nil)
		if err == nil { // an absent file too: whoever removed it may not have flushed
			changes[i].Path = paths[i]
		}
		return err
	})
	return d.finish(slices.DeleteFunc(changes, func(c commit.Change) bool { return c.Path == "" }), durability, err)
}

// Expire implements [backend.Backend].
func (d *Disk) Expire(ctx context.Context, path string, cutoff time.Time) (bool, error) {
	if err := d.enterToChange(); err != nil {
		return false, err
	}
	defer d.calls.leave()
	removed, err := d.removeIf(ctx, path, func(info sys.Info) (bool, error) { return info.ModTime.Before(cutoff), nil })
	if removed {
		d.commits.Note(commit.Change{Path: path})
	}
	return removed, err
}

// removeIf removes a regular file if condition is nil or, under the lock, agrees.
func (d *Disk) removeIf(ctx context.Context, path string, condition func(sys.Info) (bool, error)) (removed bool, err error) {
	// A full disk may refuse the session, and must still let us make room.
	_ = d.journal.Begin()
	err = d.tree.WithLock(ctx, path, func() error {
		info, err := d.tree.StatFile(path)
		if err != nil {
			return err
		}
		if condition != nil {
			if agreed, err := condition(info); !agreed {
				return err
			}
		}
		err = d.usage.Account(path, -info.Size, func() error {
			if info.Device != d.tree.Device { // nothing is known of the room there
				return d.tree.Remove(path)
			}
			return d.removeAndCloseLater(path, info.Size)
		})
		removed = err == nil
		return err
	})
	if err = d.tree.ConfirmAbsence(path, err); tree.Absent(err) {
		return false, nil
	}
	return removed, d.tree.PathError("remove", path, err)
}
