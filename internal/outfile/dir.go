// Package outfile writes a user's files so that neither a kill nor a power cut
// leaves a part of one under its name. A file is written without its name,
// flushed and then named, and its directory is flushed last.
package outfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// entries is the part of [os.Root] that files need.
type entries interface {
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	Lstat(name string) (fs.FileInfo, error)
	Chtimes(name string, accessed, modified time.Time) error
	Link(from, to string) error
	Rename(from, to string) error
	Remove(name string) error
	Close() error
}

// Dir is a directory that files are written to.
type Dir struct {
	// ModTime, unless it is zero, is given to the directory once its files have their names.
	ModTime time.Time

	entries entries
	path    string
	// unnamed says that a file can be created here with no name and linked later, so
	// that a kill leaves no temporary file behind.
	unnamed bool
}

// NewDir takes over root. A subdirectory is given its parent, to save probing the file system again.
func NewDir(root *os.Root, parent *Dir) *Dir {
	d := &Dir{entries: root, path: root.Name()}
	if parent != nil {
		d.unnamed = parent.unnamed
	} else {
		d.unnamed = d.supportsUnnamed()
	}
	return d
}

// supportsUnnamed also tries the link, since some systems create an unnamed file and then refuse that.
func (d *Dir) supportsUnnamed() bool {
	file, err := createUnnamed(d, 0o600)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	name := TempName()
	return linkUnnamed(file, d, name) == nil && d.entries.Remove(name) == nil
}

func (d *Dir) open() (*os.File, error) { return d.entries.OpenFile(".", os.O_RDONLY, 0) }

// TempName is a hidden name that is not in use.
func TempName() string { return ".casl-" + rand.Text() }

// MkdirAll is [os.MkdirAll], and returns once the new directories are durable.
func MkdirAll(path string) error {
	var parents []flush
	for dir := filepath.Clean(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, flush{dir: dirAt(filepath.Dir(dir))})
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return flushAll(parents, 0)
}

func dirAt(path string) *Dir { return &Dir{entries: dirPath(path), path: path} }

// dirPath is a directory that is not held open, and so need not be readable. It
// does not use [filepath.Join], which misreads link/.. .
type dirPath string

func (d dirPath) join(name string) string { return string(d) + string(os.PathSeparator) + name }

func (d dirPath) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(d.join(name), flag, mode)
}

func (d dirPath) Chtimes(name string, accessed, modified time.Time) error {
	return os.Chtimes(d.join(name), accessed, modified)
}

func (d dirPath) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(d.join(name)) }
func (d dirPath) Link(from, to string) error             { return os.Link(d.join(from), d.join(to)) }
func (d dirPath) Rename(from, to string) error           { return os.Rename(d.join(from), d.join(to)) }
func (d dirPath) Remove(name string) error               { return os.Remove(d.join(name)) }
func (dirPath) Close() error                             { return nil }
