package backendtest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
)

func replace(s subject) {
	for _, when := range durabilities {
		for _, text := range []string{"first", "other", "", "a longer one"} {
			s.write([]byte(text), when, "ab/key")
			s.wantFile("ab/key", []byte(text))
		}
	}
}

func failIfDifferent(s subject) {
	write := func(data []byte, when backend.Durability, paths ...string) error {
		w := backend.Write{Paths: paths, Data: data, IfExists: backend.FailIfDifferent}
		if len(data) > 1<<20 {
			value, err := s.b.Stage(s.ctx, bytes.NewReader(data), false)
			if err != nil {
				return err
			}
			defer value.Discard()
			w.Data, w.Staged = nil, value
		}
		return s.b.Write(s.ctx, []backend.Write{w}, when)
	}
	for round, size := range []int{10, 10, 17 << 20} { // the last is over one part of an S3 upload
		path, when := fmt.Sprint("ab/", round), durabilities[round%2]
		values := [][]byte{noise(size), noise(size)}
		values[1][size-1]++
		results := make([]error, len(values))
		var group sync.WaitGroup
		for i := range values {
			group.Go(func() { results[i] = write(values[i], when, path) })
		}
		group.Wait()
		winner := max(slices.Index(results, nil), 0)
		s.must(results[winner])
		s.wantError("the loser of a race", results[1-winner], backend.ErrExists)
		s.must(write(values[winner], when, path))
		s.wantError("a second name", write(values[1-winner], when, path+"-free", path), backend.ErrExists)
		s.wantFile(path, values[winner])
	}
}

func fail(s subject) {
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
	s.wantError("a Create of the same bytes", backend.Create(s.ctx, s.b, "MARKER", []byte{byte(winner)}), backend.ErrExists)
	s.wantFile("MARKER", []byte{byte(winner)})
}

func renew(s subject) {
	same := []byte("same")
	writes := []backend.Write{
		{Paths: []string{"ab/replace", "cd/replace"}, Data: same},
		{Paths: []string{"ab/if-same"}, Data: same, IfExists: backend.FailIfDifferent},
		{Paths: []string{"ab/staged"}},
	}
	writeAll := func() {
		writes[2].Staged = s.stage(same)
		defer writes[2].Staged.Discard()
		s.must(s.b.Write(s.ctx, writes, backend.NoSync))
	}
	writeAll()
	stale := map[string]time.Time{}
	for _, path := range slices.Concat(writes[0].Paths, writes[1].Paths, writes[2].Paths) {
		stale[path] = s.modTime(path)
	}
	s.eventually("writing the same bytes again renews the time of each path", func() bool {
		writeAll()
		maps.DeleteFunc(stale, func(path string, before time.Time) bool { return s.modTime(path).After(before) })
		return len(stale) == 0
	})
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

func slicesNotKept(s subject) {
	data, paths := noise(100), []string{"ab/key"}
	s.write(data, backend.NoSync, paths...)
	if !bytes.Equal(data, noise(100)) {
		s.Error("Write changed its data")
	}
	clear(data)
	paths[0] = "ab/other"
	read, err := s.b.Read(s.ctx, "ab/key", backend.MaxRead)
	s.must(err)
	clear(read)
	s.must(s.b.Sync(s.ctx))
	s.wantFile("ab/key", noise(100))
}

func failedWrite(s subject) {
	s.write([]byte("old"), backend.NoSync, "ab/before", "ab/taken", "cd/after")
	s.wantError("Write", s.b.Write(s.ctx, []backend.Write{
		{Paths: []string{"ab/before"}, Data: []byte("new")},
		{Paths: []string{"ab/taken"}, Data: []byte("new"), IfExists: backend.FailIfDifferent},
		{Paths: []string{"cd/after"}, Data: []byte("new")},
	}, backend.NoSync), backend.ErrExists)
	s.wantFile("ab/taken", []byte("old"))
	for _, path := range []string{"ab/before", "cd/after"} {
		if data, err := s.b.Read(s.ctx, path, backend.MaxRead); string(data) != "old" && string(data) != "new" {
			s.Errorf("after a failed Write, %s holds %q, %v", path, data, err)
		}
	}
}
