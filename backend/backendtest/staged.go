package backendtest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing/iotest"

	"github.com/caslfs/flatfs/backend"
)

func staged(s subject) {
	for round, size := range []int{0, 3 << 20, 3 << 20, 3<<20 + 1} { // new, replacing, repeated, replacing
		value := s.stage(noise(size))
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

// discard does all that a caller may do with a value that is unused or used up, and
// checks that this harms no file and no other value.
func discard(s subject) {
	s.write([]byte("old"), backend.NoSync, "ab/taken")
	unused, refused, used, last := s.stage(noise(10)), s.stage(noise(20)), s.stage(noise(30)), s.stage(noise(40))
	write := func(value backend.Staged, path string) error {
		return s.b.Write(s.ctx, []backend.Write{{Paths: []string{path}, Staged: value, Unverifiable: true, IfExists: backend.FailIfDifferent}}, backend.NoSync)
	}
	s.wantError("a Write over other bytes", write(refused, "ab/taken"), backend.ErrExists)
	s.must(write(used, "ab/used"))
	for _, value := range []backend.Staged{unused, refused, used, unused, refused, used} {
		value.Discard()
	}
	s.must(write(last, "ab/last"))
	last.Discard()
	s.wantFile("ab/taken", []byte("old"))
	s.wantFile("ab/used", noise(30))
	s.wantFile("ab/last", noise(40))
	s.wantListed(backend.ListOptions{}, "ab/last", "ab/taken", "ab/used")
}
