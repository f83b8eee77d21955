package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// The steps that change what a name stands for. Each keeps the usage in step.

// addName publishes a temp under a free name, or fails with [fs.ErrExist].
func (d *Disk) addName(t *temp, path string) error {
	return d.account(path, t.size, func() error {
		return d.inFolder(folderOf(path), func() error {
			if t.name == "" {
				return d.fs.Name(t.file, path)
			}
			err := d.fs.Rename(t.name, path)
			t.gone.Store(err == nil)
			if _, published := errors.AsType[*sys.LeftBehindError](err); published {
				return nil
			}
			return err
		})
	})
}

func (d *Disk) link(from, to string, size int64) error {
	return d.account(to, size, func() error {
		return d.inFolder(folderOf(to), func() error { return d.fs.Link(from, to) })
	})
}

// replaceWith publishes a flushed, named temp over whatever is there.
func (d *Disk) replaceWith(t *temp, path string) error {
	return d.inFolder(folderOf(path), func() error {
		return d.withFolderLock(path, func() error {
			old, err := d.fs.Stat(path)
			if absent(err) {
				// Free names are taken without the lock, so take this one the same way.
				if err = d.addName(t, path); !errors.Is(err, fs.ErrExist) {
					return err
				}
				if old, err = d.fs.Stat(path); absent(err) {
					err = nil // a dangling link
				}
			}
			if err != nil {
				return err
			}
			return d.account(path, t.size-old.Size, func() error {
				err := d.fs.Replace(t.name, path)
				t.gone.Store(err == nil)
				return err
			})
		})
	})
}

// rewrite is the slow way that always works: copy, flush, replace.
func (d *Disk) rewrite(path string, value *io.SectionReader, opaque bool) error {
	var err error
	for _, folder := range []string{tempFolder, folderOf(path)} {
		var t *temp
		if t, err = d.flushedCopy(folder, io.NewSectionReader(value, 0, value.Size()), opaque); err != nil {
			return err
		}
		_ = t.touch() // or else it is older by one flush
		err = d.replaceWith(t, path)
		t.release()
		if !sys.CrossDevice(err) {
			break
		}
	}
	return err
}

func (d *Disk) flushedCopy(folder string, r io.Reader, opaque bool) (*temp, error) {
	t, err := d.createNamed(folder)
	if err != nil {
		return nil, err
	}
	if err = t.fill(context.Background(), r, opaque); err == nil {
		err = errors.Join(t.sync(), d.fs.SyncDrive())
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
func (d *Disk) renew(path string, value *io.SectionReader) (occupancy, error) {
	err := d.hideTorn(path)
	if errors.Is(err, errTorn) {
		return unusable, nil
	}
	if err == nil {
		err = d.compare(path, value)
	}
	if err == nil {
		err = d.touch(path)
	}
	switch {
	case err == nil:
		return renewed, nil
	case absent(err):
		return vacant, nil
	case sys.OutOfDescriptors(err):
		return vacant, err
	case errors.Is(err, errDifferent):
		return differs, nil
	}
	return unusable, nil
}

// touch takes the lock, so that Expire either sees the new time or has finished.
func (d *Disk) touch(path string) error {
	return d.withFolderLock(path, func() error { return d.fs.Touch(path) })
}

var errDifferent = errors.New("the contents differ")

func (d *Disk) compare(path string, value *io.SectionReader) error {
	file, size, err := d.openFile(path)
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
