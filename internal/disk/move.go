package disk

import (
	"context"
	"errors"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Move implements [backend.Mover].
func (d *Disk) Move(_ context.Context, from, to string) error {
	return d.giveName(d, from, to, func(size int64) error {
		err := d.account(to, size, func() error {
			return d.inFolder(folderOf(to), func() error { return d.fs.Rename(from, to) })
		})
		if err != nil {
			return err
		}
		d.note(change{path: from}, change{path: to})
		return d.account(from, -size, func() error { return nil })
	})
}

// Link implements [backend.Mover].
func (d *Disk) Link(_ context.Context, source backend.Backend, from, to string) error {
	other, ok := source.(*Disk)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := other.enter(); err != nil {
		return err
	}
	defer other.leave()
	return d.giveName(other, from, to, func(size int64) error {
		err := d.link(other.Location(from), to, size)
		if err == nil {
			d.note(change{path: to, data: true})
		}
		return err
	})
}

func (d *Disk) giveName(source *Disk, from, to string, step func(size int64) error) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if err := errors.Join(d.beginSession(), d.limitPending()); err != nil {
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
	return d.pathError("write", to, err)
}
