package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/journal"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// The steps that change what a name stands for. Each keeps the usage in step.

// inDir runs a step that needs a directory, which it makes if need be.
func (d *Disk) inDir(dir string, step func() error) error {
	made, err := d.tree.InDir(dir, step)
	if made && dir != backend.TempDir {
		d.commits.Note(commit.Change{Path: dir})
	}
	return err
}

// addName publishes a temp under a free name, or fails with [fs.ErrExist].
func (d *Disk) addName(t *temp, path string) error {
	return d.usage.Account(path, t.Size, func() error {
		return d.inDir(tree.DirOf(path), func() error {
			if t.Name == "" {
				return d.tree.Name(t.File, path)
			}
			err := d.tree.Rename(t.Name, path)
			t.gone.Store(err == nil)
			if _, published := errors.AsType[*sys.LeftBehindError](err); published {
				return nil
			}
			return err
		})
	})
}

func (d *Disk) link(from, to string, size int64) error {
	return d.usage.Account(to, size, func() error {
		return d.inDir(tree.DirOf(to), func() error { return d.tree.Link(from, to) })
	})
}

// replaceWith publishes a flushed, named temp over whatever is there.
func (d *Disk) replaceWith(ctx context.Context, t *temp, path string) error {
	return d.inDir(tree.DirOf(path), func() error {
		return d.tree.WithLock(ctx, path, func() error {
			old, err := d.tree.Stat(path)
			if tree.Absent(err) {
				// Free names are taken without the lock, so take this one the same way.
				if err = d.addName(t, path); !errors.Is(err, fs.ErrExist) {
					return err
				}
				if old, err = d.tree.Stat(path); tree.Absent(err) {
					err = nil // a dangling link
				}
			}
			if err != nil {
				return err
			}
			return d.usage.Account(path, t.Size-old.Size, func() error {
				err := d.tree.Replace(t.Name, path)
				t.gone.Store(err == nil)
				return err
			})
		})
	})
}

// rewrite is the slow way that always works: copy, flush, replace.
func (d *Disk) rewrite(ctx context.Context, path string, value *io.SectionReader, unverifiable bool) error {
	var err error
	for _, dir := range []string{backend.TempDir, tree.DirOf(path)} {
		var t *temp
		if t, err = d.flushedCopy(dir, io.NewSectionReader(value, 0, value.Size()), unverifiable); err != nil {
			return err
		}
		_ = t.touch() // or else it is older by one flush
		err = d.replaceWith(ctx, t, path)
		t.release()
		if !sys.CrossDevice(err) {
			break
		}
	}
	return err
}

func (d *Disk) flushedCopy(dir string, r io.Reader, unverifiable bool) (*temp, error) {
	t, err := d.createNamed(dir)
	if err != nil {
		return nil, err
	}
	if err = t.fill(context.Background(), r, unverifiable); err == nil {
		err = errors.Join(d.tree.SyncFile(t.Name), d.tree.SyncDrive())
	}
	if err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// occupancy is what renew found at a path.
type occupancy uint8

const (
	vacant occupancy = iota
	renewed
	differs
	// unusable is a file that is torn, or cannot be read or touched.
	unusable
)

// renew freshens the time of a file that already holds the value.
func (d *Disk) renew(ctx context.Context, path string, value *io.SectionReader) (occupancy, error) {
	err := d.journal.HideTorn(path)
	if errors.Is(err, journal.ErrTorn) {
		return unusable, nil
	}
	if err == nil {
		err = d.compare(path, value)
	}
	if err == nil {
		err = d.touch(ctx, path)
	}
	switch {
	case err == nil:
		return renewed, nil
	case tree.Absent(err):
		return vacant, nil
	case sys.OutOfDescriptors(err), errors.Is(err, sys.ErrLocked), errors.Is(err, backend.ErrClosed):
		return vacant, err
	case errors.Is(err, errDifferent):
		return differs, nil
	}
	return unusable, nil
}

// touch takes the lock, so that Expire either sees the new time or has finished.
func (d *Disk) touch(ctx context.Context, path string) error {
	return d.tree.WithLock(ctx, path, func() error { return d.tree.Touch(path) })
}

var errDifferent = errors.New("the contents differ")

func (d *Disk) compare(path string, value *io.SectionReader) error {
	file, size, err := d.tree.OpenFile(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if size != value.Size() {
		return errDifferent
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	const half = chunkSize / 2
	for at := int64(0); at < size; at += half {
		n := min(size-at, half)
		have, want := chunk[:n], chunk[half:half+n]
		if _, err := file.ReadAt(have, at); err != nil {
			return err
		}
		if _, err := value.ReadAt(want, at); err != nil {
			return err
		}
		if !bytes.Equal(have, want) {
			return errDifferent
		}
	}
	return nil
}
