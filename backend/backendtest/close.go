package backendtest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
)

func closed(s subject) {
	s.must(s.b.Close())
	s.must(s.b.Close())
	failures := map[string]error{
		"Read":   errorOf(s.b.Read(s.ctx, "ab/key", 1)),
		"Open":   errorOf(s.b.Open(s.ctx, "ab/key")),
		"Stat":   errorOf(s.b.Stat(s.ctx, "ab/key")),
		"List":   nil,
		"Stage":  errorOf(s.b.Stage(s.ctx, strings.NewReader(""), false)),
		"Write":  s.tryWrite(nil, backend.NoSync, "ab/key"),
		"Create": backend.Create(s.ctx, s.b, "key", nil),
		"Remove": s.b.Remove(s.ctx, []string{"ab/key"}, backend.NoSync),
		"Expire": errorOf(s.b.Expire(s.ctx, "ab/key", time.Now())),
		"Sync":   s.b.Sync(s.ctx),
	}
	for _, err := range s.b.List(s.ctx, backend.ListOptions{}) {
		failures["List"] = err
	}
	for call, err := range failures {
		s.wantBare(call, err, backend.ErrClosed)
	}
}

func closeDiscards(s subject) {
	const size = 123_457
	value := s.stage(noise(size))
	s.must(s.b.Close())
	if local := s.b.Traits().Local; local != nil {
		s.must(filepath.WalkDir(local.Dir(), func(path string, _ fs.DirEntry, err error) error {
			if info, statErr := os.Stat(path); statErr == nil && info.Size() == size {
				s.Errorf("Close left a staged value in %s", path)
			}
			return err
		}))
	}
	if file, err := value.Open(); err == nil {
		if _, err := io.ReadAll(file); err == nil {
			s.Error("a staged value can still be read after Close")
		}
		_ = file.Close()
	}
	value.Discard()
}

// closeWaits closes a back end under running writes. Each must finish, or not begin.
func closeWaits(s subject) {
	var writers, started sync.WaitGroup
	last := make([]error, 4)
	for i := range last {
		started.Add(1)
		writers.Go(func() {
			path := fmt.Sprint("ab/", i)
			last[i] = s.tryWrite(nil, backend.NoSync, path)
			started.Done()
			for n := 0; last[i] == nil && n < 10_000; n++ {
				last[i] = s.tryWrite(noise(n%100), durabilities[i%2], path)
			}
		})
	}
	started.Wait()
	err := s.b.Close()
	writers.Wait()
	s.must(err)
	for _, err := range last {
		if err != nil {
			s.wantBare("a Write that raced with Close", err, backend.ErrClosed)
		}
	}
}
