package outfile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// File is a file that does not have its name yet. Give it to a [Batch], or discard it.
type File struct {
	*os.File
	dir *Dir
	// temp is its temporary name, if it has one.
	temp string
}

// Create makes an empty file.
func (d *Dir) Create(mode fs.FileMode) (*File, error) {
	if d.unnamed {
		if file, err := createUnnamed(d, mode); err == nil {
			return &File{File: file, dir: d}, nil
		}
	}
	temp := TempName()
	file, err := d.entries.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	return &File{File: file, dir: d, temp: temp}, nil
}

// SetTime ignores failure: the content matters, and some file systems keep no times.
func (f *File) SetTime(modTime time.Time) {
	if f.temp == "" {
		_ = os.Chtimes(unnamedPath(f.File), time.Time{}, modTime)
	} else {
		_ = f.dir.entries.Chtimes(f.temp, time.Time{}, modTime)
	}
}

// Discard closes the file, which vanishes unless it was given its name.
func (f *File) Discard() {
	_ = f.Close()
	if f.temp != "" {
		_ = f.dir.entries.Remove(f.temp)
	}
}

// publish gives the file its name. It fails with [fs.ErrExist] if the name is taken, unless it may replace.
func (f *File) publish(name string, replace bool) error {
	if f.temp == "" {
		if err := linkUnnamed(f.File, f.dir, name); !replace || !errors.Is(err, fs.ErrExist) {
			return err
		}
		f.temp = TempName()
		if err := linkUnnamed(f.File, f.dir, f.temp); err != nil {
			return err
		}
	}
	if runtime.GOOS == "windows" { // Windows cannot rename an open file
		if err := f.Close(); err != nil {
			return err
		}
	}
	if !replace {
		// A link fails if the name is taken. FAT has no links, so there we look and then rename.
		if f.dir.entries.Link(f.temp, name) == nil {
			return f.dir.entries.Remove(f.temp)
		}
		if _, err := f.dir.entries.Lstat(name); err == nil {
			return fs.ErrExist
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return f.dir.entries.Rename(f.temp, name)
}
