package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/memory"
)

// recorder takes the failures of a check that is meant to fail.
type recorder struct {
	testing.TB
	failed atomic.Bool
}

func (r *recorder) Error(args ...any)                 { r.Log(args...); r.failed.Store(true) }
func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }
func (r *recorder) Fatal(args ...any)                 { r.Error(args...); runtime.Goexit() }
func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }
func (r *recorder) Skip(...any)                       { runtime.Goexit() }

func wantCaught(t *testing.T, check func(subject), open func() backend.Backend) {
	r := &recorder{TB: t}
	s := newSubject(r, open)
	s.clockWait = 200 * time.Millisecond
	var group sync.WaitGroup
	group.Go(func() { check(s) })
	group.Wait()
	if !r.failed.Load() {
		t.Error("the check passed a wrong back end")
	}
}

// wrong is a right back end, but for the methods that are set.
type wrong struct {
	backend.Backend
	read     func(path string, limit int64) ([]byte, error)
	open     func(path string) (backend.File, error)
	list     func(context.Context, backend.ListOptions) iter.Seq2[backend.Page, error]
	stage    func(io.Reader) (backend.Staged, error)
	write    func(backend.Write) error
	remove   func(paths []string) error
	expire   func(path string, cutoff time.Time) (bool, error)
	traits   func() backend.Traits
	location func(path string) string
	close    func() error
}

func (w *wrong) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	if w.read != nil {
		return w.read(path, limit)
	}
	return w.Backend.Read(ctx, path, limit)
}

func (w *wrong) Open(ctx context.Context, path string) (backend.File, error) {
	if w.open != nil {
		return w.open(path)
	}
	return w.Backend.Open(ctx, path)
}

func (w *wrong) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	if w.list != nil {
		return w.list(ctx, opts)
	}
	return w.Backend.List(ctx, opts)
}

func (w *wrong) Stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	if w.stage != nil {
		return w.stage(r)
	}
	return w.Backend.Stage(ctx, r, unverifiable)
}

func (w *wrong) Write(ctx context.Context, writes []backend.Write, when backend.Durability) (err error) {
	if w.write == nil {
		return w.Backend.Write(ctx, writes, when)
	}
	for i := 0; i < len(writes) && err == nil; i++ {
		err = w.write(writes[i])
	}
	return err
}

func (w *wrong) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	if w.remove != nil {
		return w.remove(paths)
	}
	return w.Backend.Remove(ctx, paths, when)
}

func (w *wrong) Expire(ctx context.Context, path string, cutoff time.Time) (bool, error) {
	if w.expire != nil {
		return w.expire(path, cutoff)
	}
	return w.Backend.Expire(ctx, path, cutoff)
}

func (w *wrong) Traits() backend.Traits {
	if w.traits != nil {
		return w.traits()
	}
	return w.Backend.Traits()
}

func (w *wrong) Location(path string) string {
	if w.location != nil {
		return w.location(path)
	}
	return w.Backend.Location(path)
}

func (w *wrong) Close() error {
	if w.close != nil {
		return w.close()
	}
	return w.Backend.Close()
}

// right is the back end underneath, with shorter calls.
type right struct{ backend.Backend }

var ctx = context.Background()

func (r right) write(w backend.Write) error { return r.Write(ctx, []backend.Write{w}, backend.NoSync) }
func (r right) remove(paths ...string) error {
	return r.Remove(ctx, paths, backend.NoSync)
}

func (r right) bytes(path string) []byte {
	data, _ := r.Read(ctx, path, backend.MaxRead)
	return data
}

func (r right) has(path string) bool { return errorOf(r.Stat(ctx, path)) == nil }

// mistaking treats one IfExists mode as another.
func mistaking(mode, other backend.IfExists) func(*wrong, right) {
	return func(w *wrong, r right) {
		w.write = func(write backend.Write) error {
			if write.IfExists == mode {
				write.IfExists = other
			}
			return r.write(write)
		}
	}
}

// lookingFirst checks one IfExists mode ahead of the write, and not as part of it.
func lookingFirst(mode backend.IfExists) func(*wrong, right) {
	return func(w *wrong, r right) {
		var looked sync.WaitGroup
		var calls atomic.Int32
		looked.Add(2)
		w.write = func(write backend.Write) error {
			if write.IfExists == mode && calls.Add(1) <= 2 { // the first two, which find nothing there
				looked.Done()
				looked.Wait()
				write.IfExists = backend.Replace
			}
			return r.write(write)
		}
	}
}

func editingPages(edit func(*backend.Page)) func(*wrong, right) {
	return func(w *wrong, r right) {
		w.list = func(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
			return func(yield func(backend.Page, error) bool) {
				for page, err := range r.List(ctx, opts) {
					if edit(&page); !yield(page, err) {
						return
					}
				}
			}
		}
	}
}

// looseValue is a staged value that its back end does not keep track of.
type looseValue struct {
	data    []byte
	discard func()
}

func (v *looseValue) Size() int64 { return int64(len(v.data)) }
func (v *looseValue) Discard()    { v.discard() }
func (v *looseValue) Open() (backend.File, error) {
	return &liveFile{data: func() []byte { return v.data }}, nil
}

// stagingLoosely calls discard with the paths that a discarded value was written to.
func stagingLoosely(discard func(r right, paths []string)) func(*wrong, right) {
	return func(w *wrong, r right) {
		w.stage = func(source io.Reader) (backend.Staged, error) {
			data, _ := io.ReadAll(source)
			return &looseValue{data, func() {}}, nil
		}
		w.write = func(write backend.Write) error {
			if value, ok := write.Staged.(*looseValue); ok {
				write.Data, write.Staged, value.discard = value.data, nil, func() { discard(r, write.Paths) }
			}
			return r.write(write)
		}
	}
}

// liveFile fetches its bytes anew at each seek.
type liveFile struct {
	bytes.Reader
	data func() []byte
}

func (f *liveFile) Close() error { return nil }
func (f *liveFile) Seek(offset int64, whence int) (int64, error) {
	f.Reset(f.data())
	return f.Reader.Seek(offset, whence)
}

var wrongBackEnds = []struct {
	check, fault string
	spoil        func(*wrong, right)
}{
	{"Absent", "wraps ErrNotFound", func(w *wrong, r right) {
		w.open = func(path string) (backend.File, error) {
			file, err := r.Open(ctx, path)
			return file, errors.Join(err)
		}
	}},
	{"RoundTrip", "ignores the limit", func(w *wrong, r right) {
		w.read = func(path string, _ int64) ([]byte, error) { return r.Read(ctx, path, backend.MaxRead) }
	}},
	{"WholeReads", "writes in place", func(w *wrong, r right) {
		var writes atomic.Int32
		halfWritten := make(chan struct{})
		w.write = func(write backend.Write) error {
			if writes.Add(1) == 2 {
				write.Data = write.Data[:len(write.Data)/2]
				defer func() { halfWritten <- struct{}{}; <-halfWritten }()
			}
			return r.write(write)
		}
		first := sync.OnceValue(func() []byte { <-halfWritten; defer close(halfWritten); return r.bytes("ab/key") })
		w.read = func(string, int64) ([]byte, error) { return first(), nil }
	}},
	{"OpenFile", "reads the file that has the name now", func(w *wrong, r right) {
		w.open = func(path string) (backend.File, error) {
			return &liveFile{data: func() []byte { return r.bytes(path) }}, nil
		}
	}},
	{"Replace", "keeps the old bytes", mistaking(backend.Replace, backend.FailIfDifferent)},
	{"FailIfDifferent", "replaces", mistaking(backend.FailIfDifferent, backend.Replace)},
	{"FailIfDifferent", "refuses the same bytes", mistaking(backend.FailIfDifferent, backend.Fail)},
	{"FailIfDifferent", "looks and then writes", lookingFirst(backend.FailIfDifferent)},
	{"Fail", "replaces", mistaking(backend.Fail, backend.Replace)},
	{"Fail", "accepts the same bytes", mistaking(backend.Fail, backend.FailIfDifferent)},
	{"Fail", "looks and then writes", lookingFirst(backend.Fail)},
	{"Renew", "skips a conditional write of the same bytes", func(w *wrong, r right) {
		w.write = func(write backend.Write) error {
			if write.IfExists == backend.FailIfDifferent && bytes.Equal(r.bytes(write.Paths[0]), write.Data) {
				return nil
			}
			return r.write(write)
		}
	}},
	{"SeveralNames", "writes only the first", func(w *wrong, r right) {
		w.write = func(write backend.Write) error { write.Paths = write.Paths[:1]; return r.write(write) }
	}},
	{"SlicesNotKept", "caches the caller's slice", func(w *wrong, r right) {
		var cached []byte
		w.write = func(write backend.Write) error { cached = write.Data; return r.write(write) }
		w.read = func(string, int64) ([]byte, error) { return slices.Clone(cached), nil }
	}},
	{"FailedWrite", "rolls back by removing", func(w *wrong, r right) {
		var written []string
		w.write = func(write backend.Write) error {
			err := r.write(write)
			if err != nil {
				return errors.Join(err, r.remove(written...))
			}
			written = write.Paths
			return nil
		}
	}},
	{"Staged", "stages under a visible name", func(w *wrong, r right) {
		w.stage = func(source io.Reader) (backend.Staged, error) {
			_ = r.write(backend.Write{Paths: []string{"temp/value"}})
			return r.Stage(ctx, source, false)
		}
	}},
	{"FailedStage", "takes an error for the end", stagingLoosely(func(right, []string) {})},
	{"Discard", "takes the written file with it", stagingLoosely(func(r right, paths []string) { _ = r.remove(paths...) })},
	{"CloseDiscards", "keeps staged values", stagingLoosely(func(right, []string) {})},
	{"Remove", "fails for an absent file", func(w *wrong, r right) {
		w.remove = func(paths []string) error {
			if !r.has(paths[len(paths)-1]) {
				return backend.ErrNotFound
			}
			return r.remove(paths...)
		}
	}},
	{"Expire", "removes at the cutoff", func(w *wrong, r right) {
		w.expire = func(path string, cutoff time.Time) (bool, error) { return r.Expire(ctx, path, cutoff.Add(1)) }
	}},
	{"Expire", "never removes", func(w *wrong, _ right) {
		w.expire = func(string, time.Time) (bool, error) { return false, nil }
	}},
	{"Expire", "is unsupported only for a file that exists", func(w *wrong, r right) {
		w.expire = func(path string, _ time.Time) (bool, error) {
			if r.has(path) {
				return false, errors.ErrUnsupported
			}
			return false, nil
		}
	}},
	{"Expire", "is unsupported, and removes all the same", func(w *wrong, r right) {
		w.expire = func(path string, _ time.Time) (bool, error) {
			return false, errors.Join(r.remove(path), errors.ErrUnsupported)
		}
	}},
	{"ExpireRace", "looks and then removes", func(w *wrong, r right) {
		w.write = func(write backend.Write) error { time.Sleep(time.Millisecond); return r.write(write) }
		w.expire = func(path string, cutoff time.Time) (bool, error) {
			if info, err := r.Stat(ctx, path); err != nil || !info.ModTime.Before(cutoff) {
				return false, nil
			}
			time.Sleep(5 * time.Millisecond)
			return true, r.remove(path)
		}
	}},
	{"List", "stops at 1,000 entries", editingPages(func(p *backend.Page) { p.Entries = p.Entries[:min(len(p.Entries), 1000)] })},
	{"List", "leaves directories out of the root", editingPages(func(p *backend.Page) {
		p.Entries = slices.DeleteFunc(p.Entries, func(e backend.Entry) bool { return e.Type == backend.TypeDir })
	})},
	{"List", "ignores Dirs", func(w *wrong, r right) {
		w.list = func(ctx context.Context, _ backend.ListOptions) iter.Seq2[backend.Page, error] {
			return r.List(ctx, backend.ListOptions{Info: true})
		}
	}},
	{"ListHidesDirs", "hides files too", editingPages(func(p *backend.Page) {
		p.Entries = slices.DeleteFunc(p.Entries, func(e backend.Entry) bool { return e.Name[0] == '.' })
	})},
	{"CancelledList", "ends as if it were whole", func(w *wrong, r right) {
		w.list = func(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
			return func(yield func(backend.Page, error) bool) {
				r.List(ctx, opts)(func(page backend.Page, err error) bool { return err == nil && yield(page, nil) })
			}
		}
	}},
	{"Traits", "change", func(w *wrong, r right) {
		w.traits = func() backend.Traits { return backend.Traits{HighLatency: r.has("f0/0")} }
	}},
	{"Location", "is the same for every back end", func(w *wrong, _ right) {
		w.location = func(path string) string { return "memory:/" + path }
	}},
	{"Closed", "stays open", func(w *wrong, _ right) { w.close = func() error { return nil } }},
	{"Closed", "fails a second Close", func(w *wrong, r right) {
		w.close = func() error { return errors.Join(r.Sync(ctx), r.Close()) }
	}},
	{"CloseWaits", "aborts running writes", func(w *wrong, r right) {
		w.write = func(write backend.Write) error {
			if time.Sleep(time.Millisecond); r.write(write) != nil {
				return context.Canceled
			}
			return nil
		}
	}},
}

func TestWrongBackEndsFail(t *testing.T) {
	proven := map[string]bool{}
	for _, test := range wrongBackEnds {
		proven[test.check] = true
		t.Run(test.check+"/"+test.fault, func(t *testing.T) {
			wantCaught(t, checks[test.check], func() backend.Backend {
				w := &wrong{Backend: memory.New()}
				test.spoil(w, right{w.Backend})
				return w
			})
		})
	}
	for name := range checks {
		if !proven[name] {
			t.Errorf("no wrong back end shows that the check %s can fail", name)
		}
	}
}
