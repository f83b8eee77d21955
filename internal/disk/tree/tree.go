// Package tree is a store's directory as the other parts of the disk back end
// use it: the system calls of package sys, with file modes, errors that name
// their path, and locks. It knows nothing of durability.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Tree is an open directory. Paths are relative to it, and "." is itself.
type Tree struct {
	sys.FS
	sys.Traits
	FileMode fs.FileMode
	ReadOnly bool
	// Closing is done once the back end has begun to close.
	Closing context.Context

	locks locks
}

// DirMode lets whoever may read a file of that mode also reach it.
func DirMode(fileMode fs.FileMode) fs.FileMode { return fileMode | fileMode&0o444>>2 }

// Workers is how many calls to make at once. More would only queue on the file system's journal.
func Workers() int { return min(runtime.GOMAXPROCS(0), 16) }

// DirOf gives the directory of a path.
func DirOf(path string) string {
	if dir, _, nested := strings.Cut(path, "/"); nested {
		return dir
	}
	return "."
}

// Location is the absolute form of a path.
func (t *Tree) Location(path string) string { return filepath.Join(t.Root, path) }

// PathError names the file that a system call failed on, unless err names one.
func (t *Tree) PathError(op, path string, err error) error {
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	if sys.ReadOnlyMedium(err) {
		err = fmt.Errorf("%w: %w", backend.ErrReadOnly, err)
	}
	return &fs.PathError{Op: op, Path: t.Location(path), Err: err}
}

// Await waits for done, unless ctx ends or the back end begins to close.
func (t *Tree) Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done: // below, an ended ctx could win
		return nil
	default:
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-t.Closing.Done():
		return backend.ErrClosed
	}
}

// InDir runs a step, and again after making the directory if that was missing.
func (t *Tree) InDir(dir string, step func() error) (made bool, err error) {
	if err := step(); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if err := t.Mkdir(dir, DirMode(t.FileMode)); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	return true, step()
}

// Entries lists a directory. A missing one is empty.
func (t *Tree) Entries(dir string) (all []sys.Entry, err error) {
	err = t.ReadDir(dir, func(entries []sys.Entry) error {
		all = append(all, entries...)
		return nil
	})
	if Absent(err) {
		err = nil
	}
	return all, err
}

// Created is when a file was made or, where that is not recorded, last written.
func (t *Tree) Created(path string) (time.Time, error) {
	if born, err := t.Born(path); err != nil || !born.IsZero() {
		return born, err
	}
	info, err := t.Stat(path)
	return info.ModTime, err
}

// StatFile takes anything but a regular file for absent.
func (t *Tree) StatFile(path string) (sys.Info, error) {
	info, err := t.Stat(path)
	if err == nil && info.Type != sys.Regular {
		err = fs.ErrNotExist
	}
	return info, err
}

// OpenFile gives a file and its size. It takes anything but a regular file for absent.
func (t *Tree) OpenFile(path string) (sys.File, int64, error) {
	file, err := t.Open(path)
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

// ReadFile reads a file of at most limit bytes.
func (t *Tree) ReadFile(path string, limit int64) ([]byte, error) {
	file, size, err := t.OpenFile(path)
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

// WriteFile removes a file and makes it anew, with no flush. It is for hints,
// whose readers pass over one that is missing or cut short.
func (t *Tree) WriteFile(path string, data []byte) error {
	_ = t.Remove(path)
	file, err := t.Create(path, t.FileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	return errors.Join(err, file.Close())
}
