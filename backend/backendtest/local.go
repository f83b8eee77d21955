package backendtest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// localSubject is a back end whose directory the test may also change directly.
type localSubject struct {
	subject
	local backend.Local
}

func (s subject) asLocal() localSubject { return localSubject{s, s.b.Traits().Local} }

func (s localSubject) abs(path string) string { return filepath.Join(s.local.Dir(), path) }

// symlink skips the test where links cannot be made, as for most users of Windows.
func (s localSubject) symlink(target, path string) {
	if err := os.Symlink(target, s.abs(path)); err != nil {
		s.Skip(err)
	}
}

func (s localSubject) exists(path string) bool { return errorOf(os.Lstat(s.abs(path))) == nil }

// backdate makes a file or directory a day old.
func (s localSubject) backdate(path string) {
	s.Helper()
	s.must(os.Chtimes(s.abs(path), time.Time{}, time.Now().Add(-24*time.Hour)))
}

// storeNames takes names of two characters for shards, and every file for whole.
var storeNames = backend.Names{
	IsShard: func(name string) bool { return len(name) == 2 },
	Verify:  func(string, io.Reader) (bool, error) { return true, nil },
}

func dir(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/key")
	if data, err := os.ReadFile(s.abs("ab/key")); string(data) != "x" || !filepath.IsAbs(s.local.Dir()) {
		s.Errorf("%s holds %q, %v; want an absolute path that holds the file", s.abs("ab/key"), data, err)
	}
}

func (s localSubject) wantUsage(want int64) {
	s.Helper()
	got, err := s.local.Usage(s.ctx)
	s.must(err)
	if got.Bytes != want {
		s.Errorf("usage is %d, want %d", got.Bytes, want)
	}
}

func usage(s localSubject) {
	s.write(noise(100), backend.NoSync, "ab/one", "cd/two", ".hidden/file")
	s.wantUsage(200)
	s.write(noise(30), backend.NoSync, "ab/one")
	s.write(noise(5), backend.NoSync, "ROOT")
	s.must(s.b.Remove(s.ctx, []string{"cd/two"}, backend.NoSync))
	s.wantUsage(35)
}

func auditUsage(s localSubject) {
	s.must(s.local.StartRecovery(storeNames))
	s.write(noise(100), backend.Sync, "ab/key")
	s.must(errors.Join(s.local.WaitRecovery(s.ctx), s.b.Sync(s.ctx)))
	s.backdate("ab") // so that no writer can be thought to be at work
	s.backdate(".")
	audit := func(least, most int64, err error) (int64, bool, error) {
		return s.local.AuditUsage(s.ctx, func() (int64, int64, error) { return least, most, err })
	}
	if saved, wrong, err := audit(100, 100, nil); wrong || err != nil {
		s.Errorf("with a true count: the saved figure %d is wrong: %t, %v", saved, wrong, err)
	}
	if saved, wrong, err := audit(1<<30, 1<<31, nil); wrong != (saved != 0) || err != nil {
		s.Errorf("with a far larger count: the saved figure %d is wrong: %t, %v", saved, wrong, err)
	}
	broken := errors.New("the count broke")
	_, _, err := audit(0, 0, broken)
	s.wantError("with a count that fails", err, broken)
}

func space(s localSubject) {
	root, err := s.local.Space(s.ctx, ".")
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	s.must(err)
	s.write([]byte("x"), backend.NoSync, "ab/key")
	inner, err := s.local.Space(s.ctx, "ab")
	s.must(err)
	if root.Bytes <= 0 || root.Unit <= 0 || inner.Device != root.Device || inner.Owner != root.Owner {
		s.Errorf("the root has %+v, and a directory in it %+v", root, inner)
	}
	s.wantError("a missing directory", errorOf(s.local.Space(s.ctx, "zz")), fs.ErrNotExist)
}

func recovery(s localSubject) {
	s.write(noise(100), backend.Sync, "ab/key")
	s.must(s.b.Write(s.ctx, []backend.Write{{Paths: []string{"ab/damaged"}, Data: noise(10)}}, backend.Sync))
	names := storeNames
	names.Verify = func(string, io.Reader) (bool, error) { return false, nil }
	s.must(s.local.StartRecovery(names))
	s.wantUsage(110)
	s.must(os.WriteFile(s.abs("ab/foreign"), noise(7), 0o600))
	s.must(s.local.WaitRecovery(s.ctx))
	s.wantUsage(117)
	// No power was cut, so even a file that fails its check must stay.
	s.wantListed(backend.ListOptions{}, "ab/damaged", "ab/foreign", "ab/key")
}

func links(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/file")
	s.symlink("file", "ab/link")
	s.symlink("nowhere", "ab/dangling")
	s.symlink("ab", "cd")
	for path, want := range map[string]bool{"ab/link": true, "ab/dangling": true, "cd": true, "ab": false, "ab/file": false, "ab/none": false} {
		if s.local.IsLink(path) != want {
			s.Errorf("IsLink(%s) is not %t", path, want)
		}
	}
	s.wantFile("cd/link", []byte("x"))
	s.wantListed(backend.ListOptions{}, "ab/file", "ab/link", "cd/file", "cd/link")
}

func unreachableShard(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/key", "zz/key")
	s.symlink("unmounted", "cd")
	s.must(s.local.StartRecovery(storeNames))
	// A later call does nothing, so cd stays a shard.
	s.must(s.local.StartRecovery(backend.Names{IsShard: func(string) bool { return false }, Verify: storeNames.Verify}))
	for call, err := range map[string]error{
		"Read":            errorOf(s.b.Read(s.ctx, "cd/key", 1)),
		"Open":            errorOf(s.b.Open(s.ctx, "cd/key")),
		"Stat":            errorOf(s.b.Stat(s.ctx, "cd/key")),
		"Remove":          s.b.Remove(s.ctx, []string{"cd/key"}, backend.NoSync),
		"MoveObstruction": errorOf(s.local.MoveObstruction(s.ctx, "cd/key", ".aside/cd")),
	} {
		s.wantError(call, err, backend.ErrUnreachable)
	}
	for _, opts := range []backend.ListOptions{{}, {Dirs: storeNames.IsShard}} {
		failed, files := map[string]error{}, 0
		for page, err := range s.b.List(s.ctx, opts) {
			if err != nil {
				failed[page.Dir] = err
			} else if page.Dir != "" {
				files += len(page.Entries)
			}
		}
		s.wantError("the listing of cd", failed["cd"], backend.ErrUnreachable)
		if len(failed) != 1 || files != 2 {
			s.Errorf("the listing has %d of the 2 other files, and the errors %v", files, failed)
		}
	}
}

func listHidden(s localSubject) {
	s.write([]byte("x"), backend.NoSync, ".hidden/one", ".hidden/two", ".file")
	for dir, want := range map[string][]string{".hidden": {"one", "two"}, ".missing": nil} {
		names, err := s.local.ListHidden(s.ctx, dir)
		if slices.Sort(names); err != nil || !slices.Equal(names, want) {
			s.Errorf("%s has %q, %v; want %q", dir, names, err, want)
		}
	}
	s.wantError("a file", errorOf(s.local.ListHidden(s.ctx, ".file")), backend.ErrNotDir)
}

func abandonedTemps(s localSubject) {
	s.write([]byte("x"), backend.NoSync, "ab/key")
	defer s.stage(noise(100)).Discard()
	if paths, err := s.local.AbandonedTemps(s.ctx); err != nil || len(paths) > 0 {
		s.Errorf("the only writer is at work, but got %q, %v", paths, err)
	}
}

func localClosed(s localSubject) {
	source := s.another()
	source.write([]byte("x"), backend.NoSync, "ab/key")
	s.write([]byte("x"), backend.NoSync, "ab/key")
	s.must(s.b.Close())
	_, _, auditErr := s.local.AuditUsage(s.ctx, func() (int64, int64, error) { return 1, 1, nil })
	for call, err := range map[string]error{
		"Usage":           errorOf(s.local.Usage(s.ctx)),
		"StartRecovery":   s.local.StartRecovery(storeNames),
		"WaitRecovery":    s.local.WaitRecovery(s.ctx),
		"Move":            s.local.Move(s.ctx, "ab/key", "ab/moved"),
		"Link":            s.local.Link(s.ctx, source.b, "ab/key", "ab/linked"),
		"Duplicate":       s.local.Duplicate(s.ctx, "ab/key", "ab/copied"),
		"MoveObstruction": errorOf(s.local.MoveObstruction(s.ctx, "ab/key", ".aside/key")),
		"Touch":           s.local.Touch(s.ctx, "ab/key"),
		"Prune":           s.local.Prune(s.ctx, storeNames.IsShard),
		"ListHidden":      errorOf(s.local.ListHidden(s.ctx, ".hidden")),
		"AbandonedTemps":  errorOf(s.local.AbandonedTemps(s.ctx)),
		"AuditUsage":      auditErr,
	} {
		s.wantBare(call, err, backend.ErrClosed)
	}
}
