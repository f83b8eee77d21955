package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Move implements [backend.Local].
func (d *Disk) Move(_ context.Context, from, to string) error {
	return d.giveName(d, from, to, func(size int64) error {
		if d.IsLink(from) {
			if d.IsLink(to) { // it may be the same link, seen through a linked directory
				return d.moveOntoTaken(from, to)
			}
			return errors.ErrUnsupported // a relative link would break
		}
		if err := d.leaveWindowBehind(); err != nil {
			return err
		}
		err := d.account(to, size, func() error {
			return d.inFolder(folderOf(to), func() error { return d.fs.Rename(from, to) })
		})
		if errors.Is(err, fs.ErrExist) {
			return d.moveOntoTaken(from, to)
		} else if err != nil {
			return err
		}
		d.note(change{path: from}, change{path: to})
		return d.account(from, -size, func() error { return nil })
	})
}

// moveOntoTaken tells another file from the same one under another path.
func (d *Disk) moveOntoTaken(from, to string) error {
	if strings.EqualFold(from, to) && d.ignoresCase() {
		return d.respell(from, to)
	}
	source, errFrom := filepath.EvalSymlinks(d.Location(from))
	target, errTo := filepath.EvalSymlinks(d.Location(to))
	if errFrom != nil || errTo != nil {
		return fs.ErrExist
	}
	sourceFolder, errFrom := os.Stat(filepath.Dir(source))
	targetFolder, errTo := os.Stat(filepath.Dir(target))
	mountedTwice := errFrom == nil && errTo == nil && os.SameFile(sourceFolder, targetFolder) && filepath.Base(source) == filepath.Base(target)
	if mountedTwice || source == target || strings.EqualFold(source, target) && d.ignoresCase() {
		return backend.ErrAlias
	}
	return fs.ErrExist
}

// ignoresCase needs the temp folder. It does not compare inode numbers, because
// FUSE drivers make one up for each spelling.
func (d *Disk) ignoresCase() bool {
	_, err := d.fs.Stat(strings.ToUpper(tempFolder))
	return !absent(err)
}

// respell is for file systems on which FlatFS's folder "NQ" is CASL's "nq".
func (d *Disk) respell(from, to string) error {
	defer d.note(change{path: to}, change{path: "."})
	if folderOf(from) != folderOf(to) {
		if err := d.fs.Replace(folderOf(from), folderOf(to)); err != nil {
			return err
		}
	}
	if path.Base(from) == path.Base(to) {
		return nil
	}
	return d.fs.Replace(from, to)
}

// Link implements [backend.Local].
func (d *Disk) Link(_ context.Context, source backend.Backend, from, to string) error {
	other, ok := source.Traits().Local.(*Disk)
	if !ok || other.traits.Owner != d.traits.Owner { // a link would keep the other's owner
		return errors.ErrUnsupported
	}
	if err := other.enter(); err != nil {
		return err
	}
	defer other.leave()
	return d.giveName(other, from, to, func(size int64) error {
		err := d.link(other.Location(from), to, size)
		if err != nil {
			return err
		}
		// Flushing a file means opening it, and repair links to files that do not open.
		file, err := d.fs.Open(to)
		if err == nil {
			_ = file.Close()
		}
		d.note(change{path: to, data: !errors.Is(err, fs.ErrPermission)})
		return nil
	})
}

func (d *Disk) giveName(source *Disk, from, to string, step func(size int64) error) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	// A full disk may refuse the session, and must still let a conversion be reversed.
	_ = d.beginSession()
	if err := d.limitPending(); err != nil {
		return d.writeError(to, err)
	}
	if err := source.hideTorn(from); err != nil {
		return source.readError(from, err)
	}
	info, err := source.statFile(from)
	if err != nil {
		return source.readError(from, err)
	}
	switch err = step(info.Size); {
	case errors.Is(err, fs.ErrExist):
		err = backend.ErrExists
	case sys.CrossDevice(err):
		err = errors.Join(errors.ErrUnsupported, err)
	}
	return d.writeError(to, err)
}
