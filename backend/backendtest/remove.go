package backendtest

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/parallel"
)

func remove(s subject) {
	for _, when := range durabilities {
		s.write([]byte("x"), when, "ab/gone", "cd/gone", "ab/kept", "root")
		s.must(s.b.Remove(s.ctx, []string{"ab/gone", "cd/gone", "root", "ab/never", "zz/never"}, when))
		s.wantListed(backend.ListOptions{}, "ab/kept")
		s.wantAbsent("ab/gone")
	}
}

// canExpire asks as the garbage collector does.
func (s subject) canExpire() bool {
	return !errors.Is(errorOf(s.b.Expire(s.ctx, "probe", time.Time{})), errors.ErrUnsupported)
}

func (s subject) expire(path string, cutoff time.Time) bool {
	s.Helper()
	removed, err := s.b.Expire(s.ctx, path, cutoff)
	s.must(err)
	return removed
}

func expire(s subject) {
	s.write([]byte("first"), backend.NoSync, "ab/key")
	s.write([]byte("x"), backend.NoSync, "ab/key", "ab/key2")
	later := time.Now().Add(time.Hour)
	if !s.canExpire() {
		s.wantError("Expire of a file", errorOf(s.b.Expire(s.ctx, "ab/key", later)), errors.ErrUnsupported)
		s.wantFile("ab/key", []byte("x"))
		return
	}
	if written := s.modTime("ab/key"); s.expire("ab/key", written) || s.expire("ab/key", written.Add(-time.Hour)) {
		s.Error("it removed a file that was written at or after the cutoff")
	}
	s.wantFile("ab/key", []byte("x"))
	if s.expire("ab/none", later) || s.expire("zz/none", later) {
		s.Error("it says that it removed an absent file")
	}
	if !s.expire("ab/key", later) {
		s.Error("it says that it kept an old file")
	}
	s.wantAbsent("ab/key")
	s.wantFile("ab/key2", []byte("x"))
}

func expireRace(s subject) {
	if !s.canExpire() {
		return
	}
	paths := make([]string, 100)
	for i := range paths {
		paths[i] = fmt.Sprint("ab/", i)
		s.write([]byte("same"), backend.NoSync, paths[i])
	}
	// Once the youngest file can be expired, all can, until they are written again.
	s.write([]byte("same"), backend.NoSync, "ab/youngest")
	var cutoff time.Time
	s.eventually("a file is old enough to expire", func() bool {
		cutoff = time.Now()
		return s.expire("ab/youngest", cutoff)
	})
	time.Sleep(clockTick)
	s.must(parallel.Each(len(paths), 10, func(i int) error {
		var (
			group     sync.WaitGroup
			expireErr error
		)
		group.Go(func() { _, expireErr = s.b.Expire(s.ctx, paths[i], cutoff) })
		runtime.Gosched() // or the Write would nearly always come first
		err := s.tryWrite([]byte("same"), backend.NoSync, paths[i])
		group.Wait()
		return errors.Join(err, expireErr)
	}))
	for _, path := range paths {
		if _, err := s.b.Stat(s.ctx, path); err != nil {
			s.Fatalf("a Write of %s that raced with Expire was lost: %v", path, err)
		}
	}
}
