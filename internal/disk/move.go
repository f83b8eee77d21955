package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// Move implements [backend.Local].
func (d *Disk) Move(_ context.Context, from, to string) error {
	err := d.rename(from, to)
	// A directory that is mounted twice looks like two file systems, and a copy onto itself would lose the file.
	if sys.CrossDevice(err) && errors.Is(d.moveOntoTaken(from, to), backend.ErrAlias) {
		return d.writeError(to, backend.ErrAlias)
	}
	return err
}

func (d *Disk) rename(from, to string) error {
	return d.giveName(d, from, to, func(size int64) error {
		if d.IsLink(from) {
			if d.IsLink(to) { // it may be the same link, seen through a linked directory
				return d.moveOntoTaken(from, to)
			}
			return errors.ErrUnsupported // a relative link would break
		}
		// The file may be unflushed, and the Committer knows it by its old name.
		if _, open := d.journal.EnterIfOpen(false); open {
			d.journal.Leave()
			if err := d.commits.Barrier(); err != nil {
				return err
			}
		}
		err := d.usage.Account(to, size, func() error {
			return d.inDir(tree.DirOf(to), func() error { return d.tree.Rename(from, to) })
		})
		if errors.Is(err, fs.ErrExist) {
			return d.moveOntoTaken(from, to)
		} else if err != nil {
			return err
		}
		d.commits.Note(commit.Change{Path: from}, commit.Change{Path: to})
		return d.usage.Account(from, -size, func() error { return nil })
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
	sourceDir, errFrom := os.Stat(filepath.Dir(source))
	targetDir, errTo := os.Stat(filepath.Dir(target))
	mountedTwice := errFrom == nil && errTo == nil && os.SameFile(sourceDir, targetDir) && filepath.Base(source) == filepath.Base(target)
	if mountedTwice || source == target || strings.EqualFold(source, target) && d.ignoresCase() {
		return backend.ErrAlias
	}
	return fs.ErrExist
}

// ignoresCase needs the temp directory. It does not compare inode numbers, because
// FUSE drivers make one up for each spelling.
func (d *Disk) ignoresCase() bool {
	_, err := d.tree.Stat(strings.ToUpper(backend.TempDir))
	return !tree.Absent(err)
}

// respell is for file systems on which FlatFS's directory "NQ" is CASL's "nq".
func (d *Disk) respell(from, to string) error {
	defer d.commits.Note(commit.Change{Path: to}, commit.Change{Path: "."})
	if tree.DirOf(from) != tree.DirOf(to) {
		if err := d.tree.Replace(tree.DirOf(from), tree.DirOf(to)); err != nil {
			return err
		}
	}
	if path.Base(from) == path.Base(to) {
		return nil
	}
	return d.tree.Replace(from, to)
}

// Link implements [backend.Local].
func (d *Disk) Link(_ context.Context, source backend.Backend, from, to string) error {
	other, ok := source.Traits().Local.(*Disk)
	if !ok || other.tree.Owner != d.tree.Owner { // a link would keep the other's owner
		return errors.ErrUnsupported
	}
	if err := other.calls.enter(); err != nil {
		return err
	}
	defer other.calls.leave()
	return d.giveName(other, from, to, func(size int64) error {
		err := d.link(other.Location(from), to, size)
		if err != nil {
			return err
		}
		// Flushing a file means opening it, and repair links to files that do not open.
		change := commit.Change{Path: to, Scope: commit.File}
		if file, err := d.tree.Open(to); err == nil {
			_ = file.Close()
		} else if errors.Is(err, fs.ErrPermission) {
			change.Scope = commit.NameOnly
		}
		d.commits.Note(change)
		return nil
	})
}

func (d *Disk) giveName(source *Disk, from, to string, step func(size int64) error) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	// A full disk may refuse the session, and must still let a conversion be reversed.
	_ = d.journal.Begin()
	if err := source.journal.HideTorn(from); err != nil {
		return source.readError(from, err)
	}
	info, err := source.tree.StatFile(from)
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

// Duplicate implements [backend.Local].
func (d *Disk) Duplicate(ctx context.Context, from, to string) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	if err := d.journal.HideTorn(from); err != nil {
		return d.readError(from, err)
	}
	file, size, err := d.tree.OpenFile(from)
	if err != nil {
		return d.readError(from, err)
	}
	defer func() { _ = file.Close() }()
	found, err := d.renew(ctx, to, io.NewSectionReader(file, 0, size))
	if err == nil && found != renewed {
		var t *temp
		if t, err = d.flushedCopy(tree.DirOf(to), io.NewSectionReader(file, 0, size), false); err == nil {
			err = d.replaceWith(ctx, t, to)
			t.release()
		}
	}
	if err != nil {
		return d.writeError(to, err)
	}
	return d.finish([]commit.Change{{Path: to, Scope: commit.File}}, backend.Sync, nil)
}
