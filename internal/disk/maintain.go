package disk

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// clearing keeps a second caller from setting aside what took the obstacle's place.
var clearing sync.Mutex

// MoveObstruction implements [backend.Local].
func (d *Disk) MoveObstruction(_ context.Context, path, aside string) (string, error) {
	if err := d.enterToChange(); err != nil {
		return "", err
	}
	defer d.calls.leave()
	clearing.Lock()
	defer clearing.Unlock()
	if dir, _, nested := strings.Cut(path, "/"); nested || d.isShard(dir) {
		if err := d.tree.CheckDir(dir); err != nil {
			return "", err
		}
	}
	for _, part := range []struct {
		name string
		want sys.Type
	}{{tree.DirOf(path), sys.Dir}, {path, sys.Regular}} {
		if _, err := d.tree.Lstat(part.name); tree.Absent(err) {
			break
		} else if err != nil {
			return "", d.tree.PathError("read", part.name, err)
		}
		info, err := d.tree.Stat(part.name)
		if errors.Is(err, fs.ErrPermission) {
			return "", d.tree.PathError("read", part.name, err)
		}
		if err == nil && info.Type == part.want {
			continue
		}
		if info.Type != sys.Regular {
			info.Size = 0
		}
		return part.name, d.tree.PathError("move", part.name, d.setAside(part.name, aside, info.Size))
	}
	return "", nil
}

// setAside does not use Rename, which may be a hard link, and so follow a symbolic one.
func (d *Disk) setAside(name, aside string, size int64) error {
	if _, err := d.tree.Lstat(aside); err == nil {
		return backend.ErrExists
	}
	_ = d.journal.Begin() // what is in the way may have the name of the session's directory
	defer d.commits.Note(commit.Change{Path: name}, commit.Change{Path: aside})
	return d.usage.Account(name, -size, func() error {
		return d.inDir(tree.DirOf(aside), func() error { return d.tree.Replace(name, aside) })
	})
}

// Touch implements [backend.Local].
func (d *Disk) Touch(ctx context.Context, path string) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	return d.tree.PathError("renew", path, d.tree.ConfirmAbsence(path, d.touch(ctx, path)))
}

// Prune implements [backend.Local].
func (d *Disk) Prune(_ context.Context, picked func(dir string) bool) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	entries, err := d.tree.Entries(".")
	if err != nil {
		return d.tree.PathError("list", "", err)
	}
	changes := []commit.Change{{Path: "."}}
	for _, entry := range entries {
		if !picked(entry.Name) || d.tree.RemoveDir(entry.Name) == nil {
			continue
		}
		if info, err := d.tree.Stat(entry.Name); err == nil && info.Type == sys.Dir {
			changes = append(changes, commit.Change{Path: entry.Name + "/."})
		}
	}
	return d.finish(changes, backend.Sync, nil)
}
