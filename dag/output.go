package dag

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caslfs/flatfs/internal/outfile"
)

// partialSuffix keeps a file that has gaps from passing for the original.
const partialSuffix = ".partial"

var (
	errDirInTheWay  = errors.New("a folder is in the way")
	errFileInTheWay = errors.New("a file is in the way of a folder")
)

// outputDir is a directory being extracted. All calls name one entry of it and
// follow no link, and os.Root would hold them inside it even if they did.
type outputDir struct {
	root  *os.Root
	files *outfile.Dir // which closes root
	path  string       // for messages
	names map[string]bool
}

func openOutputDir(path string) (*outputDir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &outputDir{root: root, files: outfile.NewDir(root, nil), path: path, names: map[string]bool{}}, nil
}

func (d *outputDir) pathOf(name string) string { return filepath.Join(d.path, name) }

// reserve fails if a name from the DAG is unsafe, or was reserved before.
func (d *outputDir) reserve(name string) error {
	if name == "." || !filepath.IsLocal(name) || strings.ContainsAny(name, "/\x00"+string(os.PathSeparator)) {
		return fmt.Errorf("%w: %.300q", ErrUnsafeName, name)
	}
	if d.names[name] {
		return fmt.Errorf("%w: %.300q comes twice", ErrUnsafeName, name)
	}
	d.names[name] = true
	return nil
}

// subdir creates a directory, or opens the one that is there.
func (d *outputDir) subdir(name string, n node, overwrite bool) (*outputDir, error) {
	mode := cmp.Or(n.mode, 0o777) | 0o700 // the owner must be able to fill it
	err := d.root.Mkdir(name, mode)
	if errors.Is(err, fs.ErrExist) {
		switch info, statErr := d.root.Lstat(name); {
		case statErr != nil || info.IsDir():
			err = statErr
		case info.Mode()&fs.ModeSymlink == 0: // it is kept, since the directory may turn out to hold nothing readable
			err = errFileInTheWay
		case overwrite:
			if err = d.root.Remove(name); err == nil {
				err = d.root.Mkdir(name, mode)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	root, err := d.root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	files := outfile.NewDir(root, d.files)
	files.ModTime = n.modTime
	return &outputDir{root: root, files: files, path: d.pathOf(name), names: map[string]bool{}}, nil
}

// checkFree says why a file or link cannot have the name.
func (d *outputDir) checkFree(name string, overwrite bool) error {
	switch info, err := d.root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return errDirInTheWay
	case !overwrite:
		return fs.ErrExist
	}
	return nil
}

// symlink replaces what is there only once the new link exists.
func (d *outputDir) symlink(name, target string, overwrite bool) error {
	if err := d.root.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp := outfile.TempName()
	err := d.checkFree(name, overwrite)
	if err == nil {
		err = d.root.Symlink(target, temp)
	}
	if err != nil {
		return err
	}
	if err = d.root.Rename(temp, name); err != nil {
		_ = d.root.Remove(temp)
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

func (d *outputDir) file(name string, n node, overwrite bool) (*outfile.File, error) {
	if err := d.checkFree(name, overwrite); err != nil {
		return nil, err
	}
	return d.files.Create(cmp.Or(n.mode, 0o666))
}

func (f *outputFile) Write(data []byte) (int, error) {
	n, err := f.file.WriteAt(data, f.offset)
	f.offset += int64(n)
	f.written += int64(n)
	f.progress.add(int64(n))
	return n, err
}
