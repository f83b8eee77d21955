package disk

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// clearing keeps a second caller from setting aside what took the obstacle's place.
var clearing sync.Mutex

// MoveObstruction implements [backend.Local].
func (d *Disk) MoveObstruction(_ context.Context, path, aside string) (string, error) {
	if err := d.enterToChange(); err != nil {
		return "", err
	}
	defer d.leave()
	clearing.Lock()
	defer clearing.Unlock()
	if dir, _, nested := strings.Cut(path, "/"); nested || d.isShard(dir) {
		if err := d.checkDir(dir); err != nil {
			return "", err
		}
	}
	for _, part := range []struct {
		name string
		want sys.Type
	}{{folderOf(path), sys.Dir}, {path, sys.Regular}} {
		if _, err := d.fs.Lstat(part.name); absent(err) {
			break
		} else if err != nil {
			return "", d.pathError("read", part.name, err)
		}
		info, err := d.fs.Stat(part.name)
		if errors.Is(err, fs.ErrPermission) {
			return "", d.pathError("read", part.name, err)
		}
		if err == nil && info.Type == part.want {
			continue
		}
		if info.Type != sys.Regular {
			info.Size = 0
		}
		return part.name, d.pathError("move", part.name, d.setAside(part.name, aside, info.Size))
	}
	return "", nil
}

// setAside does not use Rename, which may be a hard link, and so follow a symbolic one.
func (d *Disk) setAside(name, aside string, size int64) error {
	if _, err := d.fs.Lstat(aside); err == nil {
		return backend.ErrExists
	}
	_ = d.beginSession() // what is in the way may have the name of the session's directory
	defer d.note(change{path: name}, change{path: aside})
	return d.account(name, -size, func() error {
		return d.inFolder(folderOf(aside), func() error { return d.fs.Replace(name, aside) })
	})
}

// Touch implements [backend.Local].
func (d *Disk) Touch(_ context.Context, path string) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	return d.pathError("renew", path, d.blameDir(path, d.touch(path)))
}

// Prune implements [backend.Local].
func (d *Disk) Prune(_ context.Context, picked func(folder string) bool) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	entries, err := d.entriesOf(".")
	if err != nil {
		return d.pathError("list", "", err)
	}
	changes := []change{{path: "."}}
	for _, entry := range entries {
		if !picked(entry.Name) || d.fs.RemoveDir(entry.Name) == nil {
			continue
		}
		if info, err := d.fs.Stat(entry.Name); err == nil && info.Type == sys.Dir {
			changes = append(changes, change{path: entry.Name + "/."})
		}
	}
	return d.conclude(changes, backend.Sync, nil)
}
