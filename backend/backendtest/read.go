package backendtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/caslfs/flatfs/backend"
)

func absent(s subject) {
	s.write([]byte("x"), backend.NoSync, "ab/present")
	for _, path := range []string{"none", "ab/none", "zz/none", "ab"} {
		s.wantAbsent(path)
	}
}

func roundTrip(s subject) {
	for _, when := range durabilities {
		for _, size := range []int{0, 1, 4096, 300_001} {
			for _, dir := range []string{"", "A+/", ".hidden/"} {
				path := fmt.Sprintf("%s%v+%d=.data", dir, when, size)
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

func wholeReads(s subject) {
	values := [][]byte{noise(70_000), noise(90_001)}
	s.write(values[0], backend.NoSync, "ab/key")
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		for i := range 30 {
			if err := s.tryWrite(values[i%2], backend.NoSync, "ab/key"); err != nil {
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

func openFile(s subject) {
	const size = 100_000
	for change, apply := range map[string]func() error{
		"Write":  func() error { return s.tryWrite(make([]byte, size), backend.NoSync, "ab/key") },
		"Remove": func() error { return s.b.Remove(s.ctx, []string{"ab/key"}, backend.NoSync) },
	} {
		s.write(noise(size), backend.NoSync, "ab/key")
		file, err := s.b.Open(s.ctx, "ab/key")
		s.must(err)
		s.must(apply())
		for _, offset := range []int64{0, size / 2} {
			s.must(errorOf(file.Seek(offset, io.SeekStart)))
			want := noise(size)[offset:]
			if data, err := io.ReadAll(file); !bytes.HasPrefix(want, data) || err == nil && len(data) != len(want) {
				s.Errorf("a %s changed an open file from offset %d", change, offset)
			}
		}
		s.must(file.Close())
	}
}
