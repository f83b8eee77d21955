package backendtest

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/caslfs/flatfs/backend"
)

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
		if entry.Info == nil {
			s.Fatalf("%s has no Info", path)
		}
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
	dirs := 0
	for page, err := range s.b.List(s.ctx, backend.ListOptions{}) {
		s.must(err)
		if page.Dir == "f2" && page.Complete && len(page.Entries) != 1120 {
			s.Errorf("a complete page has %d of 1120 entries", len(page.Entries))
		}
		for _, entry := range page.Entries {
			if page.Dir == "" && entry.Type == backend.TypeDir && entry.Name[0] == 'f' {
				dirs++
			}
		}
	}
	if dirs != 3 {
		s.Errorf("the root lists %d of 3 dirs", dirs)
	}
}

func listHidesDirs(s subject) {
	s.write([]byte("x"), backend.NoSync, ".file", "ab/.file", ".hidden/file", "lost+found/file")
	s.wantListed(backend.ListOptions{Dirs: func(string) bool { return true }}, ".file", "ab/.file")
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
