package disk

import (
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// Reads ignore their context: they are short, and Kubo's `repo verify --drop`
// deletes a block on any error.

// Stat implements [backend.Backend].
func (d *Disk) Stat(_ context.Context, path string) (backend.Info, error) {
	if err := d.calls.enter(); err != nil {
		return backend.Info{}, err
	}
	defer d.calls.leave()
	if err := d.journal.HideTorn(path); err != nil {
		return backend.Info{}, d.readError(path, err)
	}
	info, err := d.tree.StatFile(path)
	if err != nil {
		return backend.Info{}, d.readError(path, err)
	}
	return backend.Info{Size: info.Size, ModTime: info.ModTime}, nil
}

// Read implements [backend.Backend].
func (d *Disk) Read(_ context.Context, path string, limit int64) ([]byte, error) {
	if err := d.calls.enter(); err != nil {
		return nil, err
	}
	defer d.calls.leave()
	if err := d.journal.HideTorn(path); err != nil {
		return nil, d.readError(path, err)
	}
	data, err := d.tree.ReadFile(path, limit)
	return data, d.readError(path, err)
}

// Open implements [backend.Backend].
func (d *Disk) Open(_ context.Context, path string) (backend.File, error) {
	if err := d.calls.enter(); err != nil {
		return nil, err
	}
	defer d.calls.leave()
	if err := d.journal.HideTorn(path); err != nil {
		return nil, d.readError(path, err)
	}
	file, size, err := d.tree.OpenFile(path)
	if err != nil {
		return nil, d.readError(path, err)
	}
	open := &openFile{file: file}
	open.SectionReader = io.NewSectionReader(open, 0, size)
	return open, nil
}

func (d *Disk) readError(path string, err error) error {
	if err = d.tree.ConfirmAbsence(path, err); err != nil && tree.Absent(err) {
		return backend.ErrNotFound
	}
	return d.tree.PathError("read", path, err)
}

// openFile keeps a caller from using a descriptor after Close, when its number
// may belong to another file.
type openFile struct {
	*io.SectionReader
	mu   sync.RWMutex
	file sys.File // nil once closed
}

func (f *openFile) ReadAt(p []byte, off int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.file == nil {
		return 0, fs.ErrClosed
	}
	return f.file.ReadAt(p, off)
}

func (f *openFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return fs.ErrClosed
	}
	defer func() { f.file = nil }()
	return f.file.Close()
}
