package backendtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// subject is a back end under test.
type subject struct {
	testing.TB
	b    backend.Backend
	ctx  context.Context
	open func() backend.Backend
	// clockWait is how long the back end's clock may take to move on.
	clockWait time.Duration
}

func newSubject(t testing.TB, open func() backend.Backend) subject {
	b := open()
	t.Cleanup(func() { _ = b.Close() })
	return subject{t, b, t.Context(), open, 10 * time.Second}
}

// another is a second, empty back end of the same kind.
func (s subject) another() subject { return newSubject(s.TB, s.open) }

var durabilities = []backend.Durability{backend.NoSync, backend.Sync}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) wantError(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	}
}

// wantBare is for the errors that callers may compare with ==.
func (s subject) wantBare(what string, err, want error) {
	s.Helper()
	if err != want { //nolint:errorlint // a wrapped one is the fault
		s.Errorf("%s: got %v, want a bare %q", what, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// eventually waits for a back end's clock, which may count whole seconds.
func (s subject) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(s.clockWait); !holds(); time.Sleep(clockTick) {
		if time.Now().After(deadline) {
			s.Fatalf("waited in vain until %s", what)
		}
	}
}

// clockTick is how far a file system's clock may be behind the program's.
const clockTick = 20 * time.Millisecond

func (s subject) tryWrite(data []byte, when backend.Durability, paths ...string) error {
	return s.b.Write(s.ctx, []backend.Write{{Paths: paths, Data: data, Unverifiable: true}}, when)
}

func (s subject) write(data []byte, when backend.Durability, paths ...string) {
	s.Helper()
	s.must(s.tryWrite(data, when, paths...))
}

func (s subject) stage(data []byte) backend.Staged {
	s.Helper()
	value, err := s.b.Stage(s.ctx, iotest.HalfReader(bytes.NewReader(data)), true)
	s.must(err)
	return value
}

func (s subject) modTime(path string) time.Time {
	s.Helper()
	info, err := s.b.Stat(s.ctx, path)
	s.must(err)
	return info.ModTime
}

func (s subject) wantAbsent(path string) {
	s.Helper()
	s.wantBare("Read of "+path, errorOf(s.b.Read(s.ctx, path, backend.MaxRead)), backend.ErrNotFound)
	s.wantBare("Open of "+path, errorOf(s.b.Open(s.ctx, path)), backend.ErrNotFound)
	s.wantBare("Stat of "+path, errorOf(s.b.Stat(s.ctx, path)), backend.ErrNotFound)
}

func (s subject) wantFile(path string, want []byte) {
	s.Helper()
	data, err := s.b.Read(s.ctx, path, backend.MaxRead)
	s.must(err)
	info, err := s.b.Stat(s.ctx, path)
	s.must(err)
	file, err := s.b.Open(s.ctx, path)
	s.must(err)
	s.wantStream(file, want)
	if !bytes.Equal(data, want) || info.Size != int64(len(want)) {
		s.Errorf("%s: read %d bytes of a stated %d, which are not the %d written", path, len(data), info.Size, len(want))
	}
}

func (s subject) wantStream(file backend.File, want []byte) {
	s.Helper()
	for _, offset := range []int{0, len(want) / 2} {
		_, err := file.Seek(int64(offset), io.SeekStart)
		s.must(err)
		data, err := io.ReadAll(file)
		s.must(err)
		if !bytes.Equal(data, want[offset:]) || file.Size() != int64(len(want)) {
			s.Errorf("from offset %d: streamed %d bytes of a stated %d, which are not those written", offset, len(data), file.Size())
		}
	}
	s.must(file.Close())
}

func (s subject) files(opts backend.ListOptions) map[string]backend.Entry {
	s.Helper()
	found := map[string]backend.Entry{}
	for page, err := range s.b.List(s.ctx, opts) {
		s.must(err)
		for _, entry := range page.Entries {
			if _, twice := found[page.Path(entry)]; twice {
				s.Errorf("%s was listed twice", page.Path(entry))
			}
			if entry.Type == backend.TypeFile && page.Path(entry) != backend.UsageFile {
				found[page.Path(entry)] = entry
			}
		}
	}
	return found
}

// wantListed compares the files of a listing with paths, which are sorted.
func (s subject) wantListed(opts backend.ListOptions, paths ...string) {
	s.Helper()
	if listed := slices.Sorted(maps.Keys(s.files(opts))); !slices.Equal(listed, paths) {
		s.Errorf("listed %q, want %q", listed, paths)
	}
}
