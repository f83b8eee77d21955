package disk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// audit sits between a Disk and the system. It can fail any call, and it keeps
// the books of a file system that makes nothing durable unless it is asked to,
// which is stricter than any journal. It does not really flush.
type audit struct {
	t    testing.TB
	root string
	// before may fail a call. It runs under the audit's lock.
	before func(call, name string) error

	mu    sync.Mutex
	calls int
	open  int
	files map[string]*inode
	// written includes the files that have no name.
	written map[*inode]bool
	// dirtyNames have changed since their directory was last flushed.
	dirtyNames map[string]bool
	// window is the session's record, as written and as flushed.
	window, durableWindow bool
	session               string
}

// inode is dirty until it is flushed, and unwritten if that is for its bytes.
type inode struct{ dirty, unwritten bool }

func newAudit(t testing.TB, root string) *audit {
	return &audit{t: t, root: root, files: map[string]*inode{}, written: map[*inode]bool{}, dirtyNames: map[string]bool{}}
}

func (a *audit) over(inner system) system {
	return func(root string) (sys.FS, error) {
		f := &auditedFS{audit: a, elsewhere: root != a.root}
		err := f.do("open-root", root, func() (err error) {
			if f.FS, err = inner(root); err == nil {
				a.open++
			}
			return err
		})
		return f, err
	}
}

func (a *audit) do(call, name string, step func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls++
	if a.before != nil {
		if err := a.before(call, name); err != nil {
			return err
		}
	}
	return step()
}

// release is do for the calls that free a descriptor even when they fail.
func (a *audit) release(name string, c io.Closer) error {
	closeErr := c.Close()
	a.mu.Lock()
	a.open--
	a.mu.Unlock()
	return a.do("close", name, func() error { return closeErr })
}

func (a *audit) setBefore(before func(call, name string) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.before = before
}

func (a *audit) callCount() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls
}

func promised(name string) bool {
	return !strings.HasPrefix(name, ".temp") && name != backend.UsageFile && !strings.Contains(name, "/.")
}

// volatile is what a power cut could take now.
func (a *audit) volatile() (names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name := range a.dirtyNames {
		if promised(name) {
			names = append(names, "the name "+name)
		}
	}
	for name, file := range a.files {
		if file.dirty && promised(name) {
			names = append(names, "the bytes of "+name)
		}
	}
	return names
}

// wantDurable checks one file or, for an absent one, its absence.
func (a *audit) wantDurable(file string) {
	a.t.Helper()
	name, _ := filepath.Rel(a.root, file)
	name = filepath.ToSlash(name)
	for _, text := range a.volatile() {
		if strings.HasSuffix(text, " "+name) || strings.HasSuffix(text, " "+path.Dir(name)) || strings.HasSuffix(text, " ..") {
			a.t.Errorf("acknowledged, but a power cut could take %s", text)
		}
	}
}

// named is the rule that keeps blocks whole or absent.
func (a *audit) named(name string, file *inode, replaces bool) {
	covered := a.durableWindow && !a.dirtyNames[a.session] && !a.dirtyNames[".temp"] && path.Dir(name) != "."
	if file != nil && file.unwritten && promised(name) && (replaces || !covered) {
		a.t.Errorf("%s was named before its bytes were durable (replacing: %v)", name, replaces)
	}
	if delete(a.files, name); file != nil {
		a.files[name] = file
	}
	a.dirtyNames[name] = true
}

type auditedFS struct {
	sys.FS
	*audit
	// elsewhere is the root's parent.
	elsewhere bool
}

func (f *auditedFS) openFile(call, name string, open func() (sys.File, error)) (sys.File, error) {
	file := &auditedFile{audit: f.audit, name: name, inode: &inode{}}
	err := f.do(call, name, func() (err error) {
		if file.File, err = open(); err != nil {
			return err
		}
		if f.open++; call == "create" {
			f.files[name], f.dirtyNames[name] = file.inode, true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *auditedFS) Open(name string) (sys.File, error) {
	return f.openFile("open", name, func() (sys.File, error) { return f.FS.Open(name) })
}

func (f *auditedFS) Create(name string, mode fs.FileMode) (sys.File, error) {
	return f.openFile("create", name, func() (sys.File, error) { return f.FS.Create(name, mode) })
}

func (f *auditedFS) CreateUnnamed(dir string, mode fs.FileMode) (sys.File, error) {
	return f.openFile("create-unnamed", dir, func() (sys.File, error) { return f.FS.CreateUnnamed(dir, mode) })
}

// change runs a step and, if it succeeds, books it.
func (f *auditedFS) change(call, name string, step func() error, book func()) error {
	return f.do(call, name, func() error {
		err := step()
		if err == nil {
			book()
		}
		return err
	})
}

func (f *auditedFS) Name(file sys.File, name string) error {
	unnamed := file.(*auditedFile)
	return f.change("name", name, func() error { return f.FS.Name(unnamed.File, name) }, func() {
		f.named(name, unnamed.inode, false)
		unnamed.inode.dirty = unnamed.inode.dirty || !f.Traits().LogsLinks // its link count
	})
}

func (f *auditedFS) Link(from, to string) error {
	return f.change("link", to, func() error { return f.FS.Link(from, to) }, func() {
		f.files[to], f.dirtyNames[to] = &inode{dirty: true}, true
	})
}

func (f *auditedFS) moved(from, to string, replaces bool) {
	f.named(to, f.files[from], replaces)
	f.named(from, nil, false)
}

func (f *auditedFS) Rename(from, to string) error {
	return f.change("rename", to, func() error { return f.FS.Rename(from, to) }, func() { f.moved(from, to, false) })
}

func (f *auditedFS) Replace(from, to string) error {
	return f.change("replace", to, func() error { return f.FS.Replace(from, to) }, func() { f.moved(from, to, true) })
}

func (f *auditedFS) Remove(name string) error {
	return f.change("remove", name, func() error { return f.FS.Remove(name) }, func() { f.named(name, nil, false) })
}

func (f *auditedFS) Mkdir(name string, mode fs.FileMode) error {
	return f.change("mkdir", name, func() error { return f.FS.Mkdir(name, mode) }, func() {
		if f.elsewhere {
			name = ".."
		}
		f.dirtyNames[name] = true
	})
}

func (f *auditedFS) Touch(name string) error {
	return f.do("touch", name, func() error { return f.FS.Touch(name) })
}

func (f *auditedFS) Stat(name string) (info sys.Info, err error) {
	err = f.do("stat", name, func() error { info, err = f.FS.Stat(name); return err })
	return info, err
}

func (f *auditedFS) Lstat(name string) (info sys.Info, err error) {
	err = f.do("lstat", name, func() error { info, err = f.FS.Lstat(name); return err })
	return info, err
}

func (f *auditedFS) Born(name string) (born time.Time, err error) {
	err = f.do("born", name, func() error { born, err = f.FS.Born(name); return err })
	return born, err
}

func (f *auditedFS) ReadDir(name string, visit func([]sys.Entry) error) error {
	if err := f.do("readdir", name, func() error { return nil }); err != nil {
		return err
	}
	return f.FS.ReadDir(name, visit)
}

func (f *auditedFS) SyncFile(name string) error {
	return f.change("sync-file", name, func() error { _, err := f.FS.Stat(name); return err }, func() {
		if file := f.files[name]; file != nil {
			*file = inode{}
		}
	})
}

func (f *auditedFS) SyncDir(dir string) error {
	return f.change("sync-dir", dir, func() error { _, err := f.FS.Stat(dir); return err }, func() {
		for name := range f.dirtyNames {
			if f.elsewhere == (name == "..") && path.Dir(name) == dir {
				delete(f.dirtyNames, name)
			}
		}
	})
}

func (f *auditedFS) SyncDrive() error { return f.do("sync-drive", "", func() error { return nil }) }

func (f *auditedFS) SyncAll() error {
	return f.do("sync-all", "", func() error {
		if !f.Traits().HasSyncfs {
			return errors.ErrUnsupported
		}
		clear(f.dirtyNames)
		for _, file := range f.files {
			*file = inode{}
		}
		for file := range f.written {
			*file = inode{}
		}
		f.durableWindow = f.window
		return nil
	})
}

type closerFunc func() error

func (c closerFunc) Close() error { return c() }

func (f *auditedFS) TryLockDir(name string, mode sys.LockMode) (io.Closer, error) {
	if err := f.do("lock", name, func() error { return nil }); err != nil {
		return nil, err
	}
	lock, err := f.FS.TryLockDir(name, mode)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open++
	return closerFunc(func() error { return f.release(name, lock) }), nil
}

func (f *auditedFS) Close() error { return f.release(".", f.FS) }

type auditedFile struct {
	sys.File
	*audit
	name  string
	inode *inode
}

func (f *auditedFile) isSession() bool { return strings.HasSuffix(f.name, ".session") }

func (f *auditedFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do("read", f.name, func() error { n, err = f.File.ReadAt(p, off); return err })
	return n, err
}

func (f *auditedFile) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.do("write", f.name, func() error {
		f.written[f.inode] = true
		if *f.inode = (inode{dirty: true, unwritten: true}); f.isSession() {
			f.session, f.window = f.name, bytes.Contains(p, []byte("since"))
			f.durableWindow = f.durableWindow && f.window
			for name, file := range f.files {
				if !f.window && file.unwritten && promised(name) {
					f.t.Errorf("the window was closed over %s, which is not durable", name)
				}
			}
		}
		n, err = f.File.WriteAt(p, off)
		return err
	})
	return n, err
}

func (f *auditedFile) Stat() (info sys.Info, err error) {
	err = f.do("fstat", f.name, func() error { info, err = f.File.Stat(); return err })
	return info, err
}

func (f *auditedFile) Sync() error {
	return f.do("sync", f.name, func() error {
		if *f.inode = (inode{}); f.isSession() {
			f.durableWindow = f.window
		}
		return nil
	})
}

func (f *auditedFile) Touch() error { return f.do("touch", f.name, f.File.Touch) }

func (f *auditedFile) StartSync() {}

func (f *auditedFile) TryLock(mode sys.LockMode) error {
	return f.do("flock", f.name, func() error { return f.File.TryLock(mode) })
}

func (f *auditedFile) SetChecksum(sum []byte) error {
	return f.do("checksum", f.name, func() error { return f.File.SetChecksum(sum) })
}

func (f *auditedFile) Close() error { return f.release(f.name, f.File) }
