package dag

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caslfs/flatfs/internal/outfile"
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
	files   *outfile.Dir // which closes root
	path    string       // for messages
	modTime time.Time
	names   map[string]bool
}

func openOutputFolder(path string) (*outputFolder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &outputFolder{root: root, files: outfile.NewDir(root, nil), path: path, names: map[string]bool{}}, nil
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
	return &outputFolder{root: root, files: outfile.NewDir(root, f.files), path: f.pathOf(name), modTime: n.modTime, names: map[string]bool{}}, nil
}

// checkFree says why a file or link cannot have the name.
func (f *outputFolder) checkFree(name string, overwrite bool) error {
	switch info, err := f.root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return errFolderInTheWay
	case !overwrite:
		return fs.ErrExist
	}
	return nil
}

// symlink keeps what is there until its successor is made.
func (f *outputFolder) symlink(name, target string, overwrite bool) error {
	if err := f.root.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp := outfile.TempName()
	err := f.checkFree(name, overwrite)
	if err == nil {
		err = f.root.Symlink(target, temp)
	}
	if err != nil {
		return err
	}
	if err = f.root.Rename(temp, name); err != nil {
		_ = f.root.Remove(temp)
	}
	return err
}

// outputFile is a file being extracted.
type outputFile struct {
	file     *outfile.File
	progress Progress
	// offset counts written bytes and gaps.
	offset, written int64
	hasGaps         bool
}

func (f *outputFolder) file(name string, n node, overwrite bool) (*outfile.File, error) {
	if err := f.checkFree(name, overwrite); err != nil {
		return nil, err
	}
	return f.files.Create(cmp.Or(n.mode, 0o666))
}

func (f *outputFile) Write(data []byte) (int, error) {
	n, err := f.file.WriteAt(data, f.offset)
	f.offset += int64(n)
	f.written += int64(n)
	f.progress.add(int64(n))
	return n, err
}

func (f *outputFile) skip(size int64) {
	f.hasGaps = true
	f.offset += size
}
