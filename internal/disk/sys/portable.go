package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// portable needs little more than package os.
type portable struct {
	root  string
	owner *owner
}

// OpenPortable returns an FS that works on every system.
func OpenPortable(root string) (FS, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	p := &portable{root: root, owner: inheritedOwner(root)}
	info, err := p.Stat(".")
	if err != nil {
		return nil, err
	}
	if info.Type != Dir {
		return nil, syscall.ENOTDIR
	}
	return p, nil
}

func (p *portable) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.root, name)
	}
	return literalPath(name)
}

// cause strips the path that package os adds.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (p *portable) open(name string, flags int, mode fs.FileMode) (File, error) {
	var f *os.File
	err := whileShared(func() (err error) {
		f, err = os.OpenFile(p.path(name), flags, mode)
		return err
	})
	if err != nil {
		return nil, cause(err)
	}
	if flags&os.O_CREATE != 0 {
		p.owner.giveFile(int(f.Fd()))
	}
	return osFile{f}, nil
}

func (p *portable) Open(name string) (File, error) {
	return p.open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (p *portable) Create(name string, mode fs.FileMode) (File, error) {
	return p.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
}

func (p *portable) CreateUnnamed(string, fs.FileMode) (File, error) {
	return nil, errors.ErrUnsupported
}

func (p *portable) Name(File, string) error { return errors.ErrUnsupported }

func (p *portable) Stat(name string) (Info, error) { return describe(os.Stat(p.path(name))) }

func (p *portable) Lstat(name string) (Info, error) { return describe(os.Lstat(p.path(name))) }

func describe(info fs.FileInfo, err error) (Info, error) {
	if err != nil {
		return Info{}, cause(err)
	}
	return Info{Type: typeOf(info.Mode()), Size: info.Size(), ModTime: info.ModTime(), Inode: inodeOf(info)}, nil
}

func typeOf(mode fs.FileMode) Type {
	switch {
	case mode.IsRegular():
		return Regular
	case mode.IsDir():
		return Dir
	case mode&(fs.ModeSymlink|fs.ModeIrregular) != 0: // irregular: a Windows junction
		return Unknown
	}
	return Special
}

func (p *portable) Born(name string) (time.Time, error) {
	info, err := os.Stat(p.path(name))
	if err != nil {
		return time.Time{}, cause(err)
	}
	return birthOf(info), nil
}

func (p *portable) ReadDir(name string, visit func([]Entry) error) error {
	dir, err := os.OpenFile(p.path(name), os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a link to a pipe
	if err != nil {
		return cause(err)
	}
	defer func() { _ = dir.Close() }()
	for {
		found, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cause(err)
		}
		entries := make([]Entry, len(found))
		for i, e := range found {
			entries[i] = Entry{Name: e.Name(), Type: typeOf(e.Type())}
		}
		if err := visit(entries); err != nil {
			return err
		}
	}
}

func (p *portable) Mkdir(name string, mode fs.FileMode) error {
	err := os.Mkdir(p.path(name), mode)
	if err == nil {
		p.owner.giveDir(p.path(name))
	}
	return cause(err)
}

func (p *portable) Link(from, to string) error {
	// Systems differ on whether link follows a symbolic link.
	source, err := filepath.EvalSymlinks(p.path(from))
	if err != nil {
		return cause(err)
	}
	return linkError(cause(os.Link(source, p.path(to))))
}

func (p *portable) Rename(from, to string) error { return renameByLink(p, from, to) }

// renameByLink renames without replacing, where no single call does.
func renameByLink(fsys FS, from, to string) error {
	err := fsys.Link(from, to)
	if err == nil {
		if err := fsys.Remove(from); err != nil {
			return &LeftBehindError{err}
		}
		return nil
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// With no hard links either, as on FAT, another writer can slip in here.
	// It then loses a whole file to a whole file.
	if _, err := fsys.Stat(to); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fsys.Replace(from, to)
}

func (p *portable) Replace(from, to string) error {
	return cause(whileShared(func() error { return os.Rename(p.path(from), p.path(to)) }))
}

func (p *portable) Remove(name string) error {
	return whileShared(func() error { return syscall.Unlink(p.path(name)) })
}

func (p *portable) RemoveDir(name string) error { return syscall.Rmdir(p.path(name)) }

func (p *portable) Touch(name string) error {
	return cause(os.Chtimes(p.path(name), time.Time{}, time.Now()))
}

func (p *portable) SyncFile(name string) error {
	f, err := p.open(name, openToSync, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (p *portable) SyncAll() error { return errors.ErrUnsupported }

func (p *portable) Traits() Traits { return Traits{Root: p.root, Owner: p.owner.id()} }

func (p *portable) Close() error { return nil }

type osFile struct{ *os.File }

// Fsync is [os.File.Sync], except that on macOS it does not empty the drive's cache.
func Fsync(file *os.File) error { return osFile{file}.Sync() }

func (f osFile) Stat() (Info, error) { return describe(f.File.Stat()) }

func (f osFile) Touch() error { return cause(os.Chtimes(f.Name(), time.Time{}, time.Now())) }

func (f osFile) StartSync() {}

func (f osFile) DropCache() { dropCache(int(f.Fd())) }

func (f osFile) SetChecksum(sum []byte) error { return setChecksum(int(f.Fd()), sum) }

func (f osFile) Checksum() ([]byte, error) { return getChecksum(int(f.Fd())) }
