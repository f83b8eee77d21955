// Package memory is the least back end that the contract allows: a map, with the
// zero Traits. It also holds its callers to their side of the contract.
package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// Backend keeps files in memory.
type Backend struct {
	*contents
	closed bool // guarded by mu
}

type contents struct {
	mu    sync.Mutex
	files map[string]file
}

// file's data is never changed, so open files may share it.
type file struct {
	data    []byte
	written time.Time
}

func (f file) info() backend.Info { return backend.Info{Size: int64(len(f.data)), ModTime: f.written} }

// New returns an empty back end.
func New() *Backend { return &Backend{contents: &contents{files: map[string]file{}}} }

// Reopen returns another back end on the same files.
func (b *Backend) Reopen() *Backend { return &Backend{contents: b.contents} }

// locked makes a whole call atomic.
func (b *Backend) locked(call func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return backend.ErrClosed
	}
	return call()
}

func (b *Backend) find(path string) (f file, err error) {
	err = b.locked(func() error {
		var found bool
		if f, found = b.files[path]; !found {
			return backend.ErrNotFound
		}
		return nil
	})
	return f, err
}

// Read implements [backend.Backend].
func (b *Backend) Read(_ context.Context, path string, limit int64) ([]byte, error) {
	f, err := b.find(path)
	if f.info().Size > limit {
		return nil, backend.ErrTooLarge
	}
	return bytes.Clone(f.data), err
}

type openFile struct{ *bytes.Reader }

func (openFile) Close() error { return nil }

// Open implements [backend.Backend].
func (b *Backend) Open(_ context.Context, path string) (backend.File, error) {
	f, err := b.find(path)
	if err != nil {
		return nil, err
	}
	return openFile{bytes.NewReader(f.data)}, nil
}

// Stat implements [backend.Backend].
func (b *Backend) Stat(_ context.Context, path string) (backend.Info, error) {
	f, err := b.find(path)
	return f.info(), err
}

// List implements [backend.Backend].
func (b *Backend) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		dirs, err := b.entries(opts.Info)
		for dir, entries := range dirs {
			if dir != "" && (!backend.Visible(dir) || opts.Dirs != nil && !opts.Dirs(dir)) {
				continue
			}
			if err = ctx.Err(); err != nil {
				break
			}
			if !yield(backend.Page{Dir: dir, Entries: entries, Complete: true}, nil) {
				return
			}
		}
		if err != nil {
			yield(backend.Page{}, err)
		}
	}
}

// entries groups the files by directory.
func (b *Backend) entries(withInfo bool) (map[string][]backend.Entry, error) {
	dirs := map[string][]backend.Entry{}
	return dirs, b.locked(func() error {
		for path, f := range b.files {
			dir, name, nested := strings.Cut(path, "/")
			if !nested {
				dir, name = "", path
			} else if dirs[dir] == nil {
				dirs[""] = append(dirs[""], backend.Entry{Name: dir, Type: backend.TypeDir})
			}
			entry := backend.Entry{Name: name, Type: backend.TypeFile}
			if withInfo {
				entry.Info = new(f.info())
			}
			dirs[dir] = append(dirs[dir], entry)
		}
		return nil
	})
}

var errUsed = errors.New("the staged value has been written or discarded")

type staged struct {
	owner *Backend
	data  []byte
	used  bool // guarded by owner.mu
}

// Stage implements [backend.Backend].
func (b *Backend) Stage(ctx context.Context, r io.Reader, _ bool) (backend.Staged, error) {
	data, err := io.ReadAll(r)
	if err == nil {
		err = b.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &staged{owner: b, data: data}, nil
}

func (s *staged) Size() int64 { return int64(len(s.data)) }

func (s *staged) Open() (f backend.File, err error) {
	err = s.owner.locked(func() error {
		if s.used {
			return errUsed
		}
		f = openFile{bytes.NewReader(s.data)}
		return nil
	})
	return f, err
}

func (s *staged) Discard() {
	_ = s.owner.locked(func() error { s.used = true; return nil })
}

// Write implements [backend.Backend].
func (b *Backend) Write(_ context.Context, writes []backend.Write, _ backend.Durability) error {
	return b.locked(func() error {
		seen := map[string]bool{}
		for _, w := range writes {
			if w.IfExists == backend.Fail && (len(writes) > 1 || len(w.Paths) > 1 || w.Staged != nil) {
				return errors.New("the mode Fail is for a lone write of Data to one path")
			}
			data := slices.Clone(w.Data)
			if w.Staged != nil {
				value, ok := w.Staged.(*staged)
				if !ok || value.owner != b {
					return errors.New("the value was staged by another back end")
				} else if value.used {
					return errUsed
				}
				data, value.used = value.data, true
			}
			for _, path := range w.Paths {
				if seen[path] {
					return fmt.Errorf("%s occurs twice in one Write", path)
				}
				old, exists := b.files[path]
				if exists && (w.IfExists == backend.Fail || w.IfExists == backend.FailIfDifferent && !bytes.Equal(old.data, data)) {
					return fmt.Errorf("%s: %w", b.Location(path), backend.ErrExists)
				}
				b.files[path], seen[path] = file{data, time.Now()}, true
			}
		}
		return nil
	})
}

// Remove implements [backend.Backend].
func (b *Backend) Remove(_ context.Context, paths []string, _ backend.Durability) error {
	return b.locked(func() error {
		for _, path := range paths {
			delete(b.files, path)
		}
		return nil
	})
}

// Expire implements [backend.Backend].
func (b *Backend) Expire(_ context.Context, path string, cutoff time.Time) (removed bool, err error) {
	err = b.locked(func() error {
		f, exists := b.files[path]
		if removed = exists && f.written.Before(cutoff); removed {
			delete(b.files, path)
		}
		return nil
	})
	return removed, err
}

// Sync implements [backend.Backend].
func (b *Backend) Sync(context.Context) error { return b.locked(func() error { return nil }) }

// Traits implements [backend.Backend].
func (b *Backend) Traits() backend.Traits { return backend.Traits{} }

// Location implements [backend.Backend].
func (b *Backend) Location(path string) string { return fmt.Sprintf("memory:%p/%s", b.contents, path) }

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	_ = b.locked(func() error { b.closed = true; return nil })
	return nil
}
