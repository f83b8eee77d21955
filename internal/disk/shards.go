package disk

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// A shard may be a link to another drive. While that drive is not mounted, the
// system calls its files missing, though nothing is known about them. This file
// tells the two cases apart.

// IsLink implements [backend.Local].
func (d *Disk) IsLink(path string) bool {
	info, err := d.fs.Lstat(path)
	return err == nil && info.Type == sys.Unknown
}

func (d *Disk) isShard(name string) bool {
	isShard := d.shards.Load()
	return isShard != nil && (*isShard)(name)
}

// mayBeLink is false only for a name that is known to be something else, or gone.
func (d *Disk) mayBeLink(name string) bool {
	info, err := d.fs.Lstat(name)
	return err == nil && info.Type == sys.Unknown || err != nil && !absent(err)
}

// unresolved says that a path led nowhere, whichever part of it was at fault.
func unresolved(err error) bool { return absent(err) || errors.Is(err, syscall.ELOOP) }

// unreachable leaves out the system's error, which callers would take for absence.
func (d *Disk) unreachable(dir string) error {
	return &fs.PathError{Op: "open", Path: d.Location(dir), Err: backend.ErrUnreachable}
}

// checkDir fails if dir is a link that leads to no directory. It is not cached,
// because a directory can be replaced with a link at any time.
func (d *Disk) checkDir(dir string) error {
	if dir == "." {
		return nil
	}
	info, err := d.fs.Lstat(dir)
	if err == nil && info.Type == sys.Unknown {
		if info, err = d.fs.Stat(dir); unresolved(err) || err == nil && info.Type != sys.Dir {
			return d.unreachable(dir)
		}
	}
	if absent(err) {
		return nil
	}
	return d.pathError("open", dir, err)
}

// blameDir returns err, unless the cause is that the path's directory cannot be
// reached. The result is [absent] only if the file is known to be so.
func (d *Disk) blameDir(path string, err error) error {
	if err != nil && unresolved(err) {
		if err := d.checkDir(folderOf(path)); err != nil {
			return err
		}
	}
	return err
}
