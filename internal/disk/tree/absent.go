package tree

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

// Absent is true also when a stray file has the name of the path's directory.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Unresolved says that a path led nowhere, whichever part of it was at fault.
func Unresolved(err error) bool { return Absent(err) || errors.Is(err, syscall.ELOOP) }

// IsLink says whether a path is a symbolic link.
func (t *Tree) IsLink(path string) (bool, error) {
	info, err := t.Lstat(path)
	if Absent(err) {
		return false, nil
	}
	return err == nil && info.Type == sys.Unknown, err
}

// Unreachable leaves out the system's error, which callers would take for absence.
func (t *Tree) Unreachable(dir string) error {
	return &fs.PathError{Op: "open", Path: t.Location(dir), Err: backend.ErrUnreachable}
}

// CheckDir fails if dir is a link that leads to no directory. The answer is not
// cached, because a directory can be replaced with a link at any time.
func (t *Tree) CheckDir(dir string) error {
	if dir == "." {
		return nil
	}
	link, err := t.IsLink(dir)
	if link {
		var info sys.Info
		if info, err = t.Stat(dir); Unresolved(err) || err == nil && info.Type != sys.Dir {
			return t.Unreachable(dir)
		}
	}
	return t.PathError("open", dir, err)
}

// ConfirmAbsence returns err, unless its cause is that the path's directory cannot
// be reached. The result is [Absent] only if the file is known to be so.
func (t *Tree) ConfirmAbsence(path string, err error) error {
	if err != nil && Unresolved(err) {
		if err := t.CheckDir(DirOf(path)); err != nil {
			return err
		}
	}
	return err
}
