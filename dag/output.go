package dag

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// partialSuffix keeps a file that has gaps from passing for the original.
const partialSuffix = ".partial"

var (
	errFolderInTheWay = errors.New("a folder is in the way")
	errFileInTheWay   = errors.New("a file is in the way of a folder")
)

// outputFolder is a folder being extracted. All calls name one entry of it and
// follow no link, and os.Root would hold them inside it even if they did.
type outputFolder struct {
	root    *os.Root
	path    string // for messages
	modTime time.Time
	names   map[string]bool
}

func openOutputFolder(path string) (*outputFolder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &outputFolder{root: root, path: path, names: map[string]bool{}}, nil
}

func (f *outputFolder) pathOf(name string) string { return filepath.Join(f.path, name) }

// claim checks a name from the DAG.
func (f *outputFolder) claim(name string) error {
	if name == "." || !filepath.IsLocal(name) || strings.ContainsAny(name, "/\x00"+string(os.PathSeparator)) {
		return fmt.Errorf("%w: %.300q", ErrUnsafeName, name)
	}
	if f.names[name] {
		return fmt.Errorf("%w: %.300q comes twice", ErrUnsafeName, name)
	}
	f.names[name] = true
	return nil
}

func (f *outputFolder) finish() error {
	f.setTime(".", f.modTime)
	return f.root.Close()
}

// setTime ignores failure: the content matters, and some file systems keep no times.
func (f *outputFolder) setTime(name string, modTime time.Time) {
	if !modTime.IsZero() {
		_ = f.root.Chtimes(name, time.Time{}, modTime)
	}
}

func (f *outputFolder) isLink(name string) bool {
	info, err := f.root.Lstat(name)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func (f *outputFolder) isFolder(name string) bool {
	info, err := f.root.Lstat(name)
	return err == nil && info.IsDir()
}

func (f *outputFolder) folder(name string, n node, overwrite bool) (*outputFolder, error) {
	mode := cmp.Or(n.mode, 0o777) | 0o700 // we have yet to fill it
	err := f.root.Mkdir(name, mode)
	switch {
	case !errors.Is(err, fs.ErrExist):
	case f.isFolder(name):
		err = nil
	case !f.isLink(name): // the folder may turn out to hold nothing that can be recovered
		err = errFileInTheWay
	case overwrite:
		if err = f.root.Remove(name); err == nil {
			err = f.root.Mkdir(name, mode)
		}
	}
	if err != nil {
		return nil, err
	}
	root, err := f.root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return &outputFolder{root: root, path: f.pathOf(name), modTime: n.modTime, names: map[string]bool{}}, nil
}

// createAs runs create, which must refuse a name that is taken, on the name or,
// to overwrite, on a temporary one. So what is there stays until its successor is whole.
func (f *outputFolder) createAs(name string, overwrite bool, create func(name string) error) (used string, err error) {
	switch err := create(name); {
	case !errors.Is(err, fs.ErrExist):
		return name, err
	case f.isFolder(name):
		return "", errFolderInTheWay
	case !overwrite:
		return "", err
	}
	used = ".casl-" + rand.Text()
	return used, create(used)
}

func (f *outputFolder) rename(from, to string) error {
	if from == to {
		return nil
	}
	err := f.root.Rename(from, to)
	if err != nil {
		_ = f.root.Remove(from)
	}
	return err
}

func (f *outputFolder) symlink(name, target string, overwrite bool) error {
	used, err := f.createAs(name, overwrite, func(name string) error { return f.root.Symlink(target, name) })
	if err != nil {
		return err
	}
	return f.rename(used, name)
}

// outputFile is a file being extracted.
type outputFile struct {
	file       *os.File
	folder     *outputFolder
	name, used string
	overwrite  bool
	modTime    time.Time
	progress   Progress
	size       int64
	written    int64
	hasGaps    bool
}

func (f *outputFolder) file(name string, n node, overwrite bool) (out *outputFile, err error) {
	out = &outputFile{folder: f, name: name, overwrite: overwrite, modTime: n.modTime, size: n.size}
	out.used, err = f.createAs(name, overwrite, func(name string) (err error) {
		out.file, err = f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(n.mode, 0o666))
		return err
	})
	return out, err
}

func (f *outputFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.written += int64(n)
	f.progress.add(int64(n))
	return n, err
}

func (f *outputFile) skip(size int64) error {
	f.hasGaps = true
	_, err := f.file.Seek(size, io.SeekCurrent)
	return err
}

// close removes the file if writing it failed.
func (f *outputFile) close(failure error) error {
	if failure == nil && f.hasGaps {
		failure = f.file.Truncate(f.size)
	}
	if failure == nil && f.used != f.name { // it replaces a file, and a power cut could leave neither
		failure = f.file.Sync()
	}
	if failure = cmp.Or(failure, f.file.Close()); failure != nil {
		_ = f.folder.root.Remove(f.used)
	}
	return failure
}

func (f *outputFile) finalName() string {
	if f.hasGaps {
		return f.name + partialSuffix
	}
	return f.name
}

// publish gives the closed file its final name, or removes it if it is all gaps.
func (f *outputFile) publish() error {
	root := f.folder.root
	if f.hasGaps && f.written == 0 {
		return root.Remove(f.used)
	}
	if f.hasGaps && (!f.overwrite || f.folder.names[f.finalName()]) {
		if _, err := root.Lstat(f.finalName()); err == nil {
			return cmp.Or(root.Remove(f.used), fs.ErrExist)
		}
	}
	f.folder.setTime(f.used, f.modTime)
	return f.folder.rename(f.used, f.finalName())
}
