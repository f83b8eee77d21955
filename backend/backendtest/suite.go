// Package backendtest is the test suite that every back end must pass.
package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// Run tests a back end. Each call of open must give an empty one.
func Run(t *testing.T, open func(t *testing.T) backend.Backend) {
	tests := map[string]func(subject){
		"Absent": absent, "RoundTrip": roundTrip, "Replace": replace, "Renew": renew, "SeveralNames": severalNames,
		"Staged": staged, "FailedStage": failedStage, "Create": create, "Remove": remove, "List": list,
		"CancelledList": cancelledList, "Usage": usage, "WholeReads": wholeReads, "NoReplace": noReplace, "Closed": closed,
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			b := open(t)
			defer func() { _ = b.Close() }()
			tests[name](subject{t, b, t.Context()})
		})
	}
}

type subject struct {
	*testing.T
	b   backend.Backend
	ctx context.Context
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

func (s subject) write(data []byte, when backend.Durability, paths ...string) {
	s.Helper()
	s.must(s.b.Write(s.ctx, []backend.Write{{Paths: paths, Data: data, Unverifiable: true}}, when))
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
			if entry.Type == backend.TypeFile {
				found[page.Path(entry)] = entry
			}
		}
	}
	return found
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

var durabilities = []backend.Durability{backend.NoSync, backend.Sync}

func absent(s subject) {
	s.write([]byte("x"), backend.NoSync, "ab/present")
	for _, path := range []string{"none", "ab/none", "zz/none", "ab"} {
		_, readErr := s.b.Read(s.ctx, path, 1)
		_, openErr := s.b.Open(s.ctx, path)
		_, statErr := s.b.Stat(s.ctx, path)
		for _, err := range []error{readErr, openErr, statErr} {
			if err != backend.ErrNotFound { //nolint:errorlint // it must be bare
				s.Errorf("%s: got %v, want a bare ErrNotFound", path, err)
			}
		}
	}
}

func roundTrip(s subject) {
	for _, when := range durabilities {
		for _, size := range []int{0, 1, 4096, 300_001} {
			for _, folder := range []string{"", "A+/", ".hidden/"} {
				path := fmt.Sprintf("%s%v+%d=.data", folder, when, size)
				s.write(noise(size), when, path)
				s.wantFile(path, noise(size))
			}
		}
	}
	s.write(noise(100), backend.NoSync, "ab/limited")
	_, err := s.b.Read(s.ctx, "ab/limited", 99)
	s.wantError("a read over its limit", err, backend.ErrTooLarge)
	_, err = s.b.Read(s.ctx, "ab/limited", 100)
	s.must(errors.Join(err, s.b.Sync(s.ctx)))
}

func replace(s subject) {
	for _, when := range durabilities {
		for _, text := range []string{"first", "other", "", "a longer one"} {
			s.write([]byte(text), when, "ab/key")
			s.wantFile("ab/key", []byte(text))
		}
	}
}

func renew(s subject) {
	s.write([]byte("same"), backend.NoSync, "ab/key")
	before, err := s.b.Stat(s.ctx, "ab/key")
	s.must(err)
	for range 60 { // object stores count whole seconds
		time.Sleep(50 * time.Millisecond)
		s.write([]byte("same"), backend.NoSync, "ab/key")
		after, err := s.b.Stat(s.ctx, "ab/key")
		s.must(err)
		if after.ModTime.After(before.ModTime) {
			return
		}
	}
	s.Error("writing the same bytes again did not renew the time")
}

func severalNames(s subject) {
	s.write([]byte("wrong"), backend.NoSync, "ab/first")
	s.write([]byte("wrong"), backend.NoSync, "ab/second")
	paths := []string{"ab/first", "ab/second", "cd/third"}
	s.write([]byte("right"), backend.Sync, paths...)
	for _, path := range paths {
		s.wantFile(path, []byte("right"))
	}
	s.write([]byte("alone"), backend.NoSync, "cd/third")
	s.wantFile("ab/first", []byte("right"))
}

func staged(s subject) {
	for round, size := range []int{0, 3 << 20, 3 << 20, 3<<20 + 1} { // new, replacing, repeated, replacing
		value, err := s.b.Stage(s.ctx, iotest.HalfReader(bytes.NewReader(noise(size))), true)
		s.must(err)
		if value.Size() != int64(size) {
			s.Errorf("staged %d bytes, want %d", value.Size(), size)
		}
		if listed := s.files(backend.ListOptions{}); round == 0 && len(listed) > 0 {
			s.Errorf("a staged value shows: %v", listed)
		}
		file, err := value.Open()
		s.must(err)
		s.wantStream(file, noise(size))
		s.must(s.b.Write(s.ctx, []backend.Write{{Paths: []string{"ab/one", "cd/two"}, Staged: value, Unverifiable: true}}, durabilities[round%2]))
		value.Discard()
		value.Discard()
		s.wantFile("ab/one", noise(size))
		s.wantFile("cd/two", noise(size))
	}
}

type endsAfterError struct {
	io.Reader
	failed bool
}

func (r *endsAfterError) Read(p []byte) (int, error) {
	if r.failed {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	r.failed = err != nil
	return n, err
}

func failedStage(s subject) {
	broken := errors.New("the source broke")
	_, err := s.b.Stage(s.ctx, io.MultiReader(strings.NewReader("start"), iotest.ErrReader(broken)), false)
	s.wantError("Stage", err, broken)
	// A source may give its error once, with its last bytes, and then seem to have ended.
	once := iotest.DataErrReader(io.MultiReader(bytes.NewReader(noise(1<<20)), iotest.ErrReader(broken)))
	_, err = s.b.Stage(s.ctx, &endsAfterError{Reader: once}, false)
	s.wantError("Stage of a source that fails once", err, broken)
	if listed := s.files(backend.ListOptions{}); len(listed) > 0 {
		s.Errorf("a failed Stage left %v", listed)
	}
}

func create(s subject) {
	results := make([]error, 8)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = backend.Create(s.ctx, s.b, "MARKER", []byte{byte(i)}) })
	}
	group.Wait()
	winner := slices.Index(results, nil)
	for i, err := range results {
		if i != winner {
			s.wantError("a second Create", err, backend.ErrExists)
		}
	}
	s.wantFile("MARKER", []byte{byte(winner)})
}

func remove(s subject) {
	for _, when := range durabilities {
		s.write([]byte("x"), when, "ab/gone", "cd/gone", "ab/kept", "root")
		s.must(s.b.Remove(s.ctx, []string{"ab/gone", "cd/gone", "root", "ab/never", "zz/never"}, when))
		if listed := slices.Collect(maps.Keys(s.files(backend.ListOptions{}))); !slices.Equal(listed, []string{"ab/kept"}) {
			s.Errorf("left %v, want only ab/kept", listed)
		}
	}
}

func (s subject) fill(count int) map[string]int64 {
	sizes := map[string]int64{}
	var writes []backend.Write
	for i := range count {
		path := fmt.Sprintf("f%d/%d", min(i%30, 2), i) // f2 passes an object store's page size
		sizes[path] = int64(i % 7)
		writes = append(writes, backend.Write{Paths: []string{path}, Data: noise(i % 7), Unverifiable: true})
	}
	s.must(s.b.Write(s.ctx, writes, backend.NoSync))
	return sizes
}

func list(s subject) {
	want := s.fill(1200)
	s.write([]byte("x"), backend.NoSync, "ROOT", ".hidden/file", "lost+found/file")
	want["ROOT"] = 1
	got := map[string]int64{}
	for path, entry := range s.files(backend.ListOptions{Info: true}) {
		if got[path] = entry.Info.Size; time.Since(entry.Info.ModTime).Abs() > time.Hour {
			s.Errorf("%s was modified at %v", path, entry.Info.ModTime)
		}
	}
	if !maps.Equal(got, want) {
		s.Errorf("listed %d files, which are not the %d written", len(got), len(want))
	}
	if picked := s.files(backend.ListOptions{Dirs: func(name string) bool { return name == "f1" }}); len(picked) != 40+1 {
		s.Errorf("listed %d files, want the 40 of f1 and the root's", len(picked))
	}
	folders := 0
	for page, err := range s.b.List(s.ctx, backend.ListOptions{}) {
		s.must(err)
		if page.Dir == "f2" && page.Complete && len(page.Entries) != 1120 {
			s.Errorf("a complete page has %d of 1120 entries", len(page.Entries))
		}
		for _, entry := range page.Entries {
			if page.Dir == "" && entry.Type == backend.TypeDir && entry.Name[0] == 'f' {
				folders++
			}
		}
	}
	if folders != 3 {
		s.Errorf("the root lists %d of 3 folders", folders)
	}
}

func cancelledList(s subject) {
	s.fill(30)
	for _, err := range s.b.List(s.ctx, backend.ListOptions{}) {
		s.must(err)
		break // must leave nothing for Close to wait for
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var last error
	for _, last = range s.b.List(ctx, backend.ListOptions{}) {
		cancel()
	}
	s.wantError("a listing that was cut short", last, context.Canceled)
}

func usage(s subject) {
	if s.b.Traits().Local == nil {
		return
	}
	s.write(noise(100), backend.NoSync, "ab/one", "cd/two", ".hidden/file")
	s.wantUsage(200)
	s.write(noise(30), backend.NoSync, "ab/one")
	s.write(noise(5), backend.NoSync, "ROOT")
	s.must(s.b.Remove(s.ctx, []string{"cd/two"}, backend.NoSync))
	s.wantUsage(35)
}

func (s subject) wantUsage(want int64) {
	s.Helper()
	got, err := s.b.Traits().Local.Usage(s.ctx)
	s.must(err)
	if got.Bytes != want {
		s.Errorf("usage is %d, want %d", got.Bytes, want)
	}
}

func wholeReads(s subject) {
	values := [][]byte{noise(70_000), noise(90_001)}
	s.write(values[0], backend.NoSync, "ab/key")
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		for i := range 30 {
			if err := s.b.Write(s.ctx, []backend.Write{{Paths: []string{"ab/key"}, Data: values[i%2], Unverifiable: true}}, backend.NoSync); err != nil {
				s.Error(err)
			}
		}
	})
	for range 100 {
		data, err := s.b.Read(s.ctx, "ab/key", backend.MaxRead)
		if err != nil || !bytes.Equal(data, values[0]) && !bytes.Equal(data, values[1]) {
			s.Errorf("read %d bytes that are neither value: %v", len(data), err)
		}
	}
}

func closed(s subject) {
	s.must(s.b.Close())
	s.must(s.b.Close())
	failures := map[string]error{
		"Write":  s.b.Write(s.ctx, []backend.Write{{Paths: []string{"ab/key"}}}, backend.NoSync),
		"Create": backend.Create(s.ctx, s.b, "key", nil),
		"Remove": s.b.Remove(s.ctx, []string{"ab/key"}, backend.NoSync),
		"Sync":   s.b.Sync(s.ctx),
		"List":   nil,
	}
	_, failures["Read"] = s.b.Read(s.ctx, "ab/key", 1)
	_, failures["Open"] = s.b.Open(s.ctx, "ab/key")
	_, failures["Stat"] = s.b.Stat(s.ctx, "ab/key")
	_, failures["Stage"] = s.b.Stage(s.ctx, strings.NewReader(""), false)
	for _, err := range s.b.List(s.ctx, backend.ListOptions{}) {
		failures["List"] = err
	}
	for call, err := range failures {
		s.wantError(call, err, backend.ErrClosed)
	}
}
