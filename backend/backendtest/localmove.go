package backendtest

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/caslfs/flatfs/backend"
)

func move(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/from")
	s.write([]byte("other"), backend.NoSync, "ab/taken")
	s.must(s.local.Move(s.ctx, "ab/from", "cd/to"))
	s.wantAbsent("ab/from")
	s.wantError("a move onto a file", s.local.Move(s.ctx, "cd/to", "ab/taken"), backend.ErrExists)
	s.wantError("a move of nothing", s.local.Move(s.ctx, "ab/from", "ab/free"), backend.ErrNotFound)
	s.wantFile("ab/taken", []byte("other"))
	s.wantFile("cd/to", []byte("x"))
	s.wantUsage(6)

	s.symlink("cd", "ef")
	s.wantError("a move onto itself", s.local.Move(s.ctx, "cd/to", "ef/to"), backend.ErrAlias)
	s.wantFile("cd/to", []byte("x"))
}

// remote hides that a back end is on this machine.
type remote struct{ backend.Backend }

func (remote) Traits() backend.Traits { return backend.Traits{} }

func link(s localSubject) {
	source := s.another()
	source.write([]byte("x"), backend.NoSync, "ab/from")
	s.write([]byte("other"), backend.NoSync, "ab/taken")
	s.wantError("a link to a remote file", s.local.Link(s.ctx, remote{source.b}, "ab/from", "cd/to"), errors.ErrUnsupported)
	err := s.local.Link(s.ctx, struct{ backend.Backend }{source.b}, "ab/from", "cd/to")
	if errors.Is(err, errors.ErrUnsupported) {
		s.Skip(err)
	}
	s.must(err)
	s.wantError("a link onto a file", s.local.Link(s.ctx, source.b, "ab/from", "ab/taken"), backend.ErrExists)
	s.wantFile("ab/taken", []byte("other"))
	s.wantFile("cd/to", []byte("x"))
	s.write([]byte("y"), backend.NoSync, "cd/to")
	source.wantFile("ab/from", []byte("x"))
}

func duplicate(s localSubject) {
	s.write([]byte("right"), backend.NoSync, "ab/from")
	s.write([]byte("wrong"), backend.NoSync, "ab/taken")
	for _, to := range []string{"cd/free", "ab/taken", "ab/taken"} {
		s.must(s.local.Duplicate(s.ctx, "ab/from", to))
		s.wantFile(to, []byte("right"))
	}
	s.wantFile("ab/from", []byte("right"))
	s.wantError("a copy of nothing", s.local.Duplicate(s.ctx, "ab/none", "ab/taken"), backend.ErrNotFound)
}

func moveObstruction(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/file", "cd")
	s.must(os.Mkdir(s.abs("ab/dir"), 0o700))
	for i, test := range []struct{ path, obstruction string }{
		{"ab/file", ""}, {"ab/none", ""}, {"zz/none", ""}, {"ab/dir", "ab/dir"}, {"cd/key", "cd"},
	} {
		aside := fmt.Sprint(".aside/", i)
		moved, err := s.local.MoveObstruction(s.ctx, test.path, aside)
		if err != nil || moved != test.obstruction || s.exists(aside) != (moved != "") {
			s.Errorf("for %s it moved %q, %v; want %q to be at %s", test.path, moved, err, test.obstruction, aside)
		}
		s.write([]byte("y"), backend.NoSync, test.path)
	}
}

func touch(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/key")
	s.backdate("ab/key")
	s.must(s.local.Touch(s.ctx, "ab/key"))
	if age := time.Since(s.modTime("ab/key")); age.Abs() > time.Hour {
		s.Errorf("the file is %v old", age)
	}
	s.wantFile("ab/key", []byte("x"))
}

func prune(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/key", "cd/key", "other/key", "ef")
	s.must(s.b.Remove(s.ctx, []string{"cd/key", "other/key"}, backend.Sync))
	s.must(s.local.Prune(s.ctx, storeNames.IsShard))
	for path, want := range map[string]bool{"ab/key": true, "ef": true, "other": true, "cd": false} {
		if s.exists(path) != want {
			s.Errorf("%s exists: %t", path, !want)
		}
	}
	s.write([]byte("x"), backend.Sync, "cd/key")
}
