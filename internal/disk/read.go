package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Reads ignore their context: they are short, and Kubo's `repo verify --drop`
// deletes a block on any error.

// Stat implements [backend.Backend].
func (d *Disk) Stat(_ context.Context, path string) (backend.Info, error) {
	if err := d.enter(); err != nil {
		return backend.Info{}, err
	}
	defer d.leave()
	if err := d.hideTorn(path); err != nil {
		return backend.Info{}, d.readError(path, err)
	}
	info, err := d.statFile(path)
	if err != nil {
		return backend.Info{}, d.readError(path, err)
	}
	return backend.Info{Size: info.Size, ModTime: info.ModTime}, nil
}

// Read implements [backend.Backend].
func (d *Disk) Read(_ context.Context, path string, limit int64) ([]byte, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	if err := d.hideTorn(path); err != nil {
		return nil, d.readError(path, err)
	}
	data, err := d.readFile(path, limit)
	return data, d.readError(path, err)
}

// Open implements [backend.Backend].
func (d *Disk) Open(_ context.Context, path string) (backend.File, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	if err := d.hideTorn(path); err != nil {
		return nil, d.readError(path, err)
	}
	file, size, err := d.openFile(path)
	if err != nil {
		return nil, d.readError(path, err)
	}
	open := &openFile{file: file}
	open.SectionReader = io.NewSectionReader(open, 0, size)
	return open, nil
}

func (d *Disk) readError(path string, err error) error {
	if err = d.blameDir(path, err); err != nil && absent(err) {
		return backend.ErrNotFound
	}
	return d.pathError("read", path, err)
}

// statFile and openFile take anything but a regular file for absent.
func (d *Disk) statFile(path string) (sys.Info, error) {
	info, err := d.fs.Stat(path)
	if err == nil && info.Type != sys.Regular {
		err = fs.ErrNotExist
	}
	return info, err
}

func (d *Disk) openFile(path string) (sys.File, int64, error) {
	file, err := d.fs.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && info.Type != sys.Regular {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, info.Size, nil
}

func (d *Disk) readFile(path string, limit int64) ([]byte, error) {
	file, size, err := d.openFile(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if size > limit {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", backend.ErrTooLarge, size, limit)
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, 0); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return data, nil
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
