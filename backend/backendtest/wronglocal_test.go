//go:build unix

package backendtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
)

// Each of these is a right Local but for one method.
type (
	relativeDir      struct{ backend.Local }
	fixedUsage       struct{ backend.Local }
	trustingAudit    struct{ backend.Local }
	spaceOfRoot      struct{ backend.Local }
	noRecount        struct{ backend.Local }
	replacingMove    struct{ backend.Local }
	aliasAsTaken     struct{ backend.Local }
	linkOverTaken    struct{ backend.Local }
	movingDuplicate  struct{ backend.Local }
	ignoredObstacles struct{ backend.Local }
	idleTouch        struct{ backend.Local }
	pruneAll         struct{ backend.Local }
	blindToDangling  struct{ backend.Local }
	noShards         struct{ backend.Local }
	fileAsEmptyDir   struct{ backend.Local }
	everyTemp        struct{ backend.Local }
)

func (l relativeDir) Dir() string {
	here, _ := os.Getwd()
	dir, _ := filepath.Rel(here, l.Local.Dir())
	return dir
}

func (fixedUsage) Usage(context.Context) (backend.Usage, error) {
	return backend.Usage{Bytes: 200}, nil
}

func (l trustingAudit) AuditUsage(_ context.Context, count func() (int64, int64, error)) (int64, bool, error) {
	_, _, err := count()
	return 100, false, err
}

func (l spaceOfRoot) Space(ctx context.Context, _ string) (backend.Space, error) {
	return l.Local.Space(ctx, ".")
}

func (noRecount) WaitRecovery(context.Context) error { return nil }

func (l replacingMove) Move(_ context.Context, from, to string) error {
	_ = os.MkdirAll(filepath.Dir(filepath.Join(l.Dir(), to)), 0o700)
	return os.Rename(filepath.Join(l.Dir(), from), filepath.Join(l.Dir(), to))
}

func (l aliasAsTaken) Move(ctx context.Context, from, to string) error {
	if err := l.Local.Move(ctx, from, to); !errors.Is(err, backend.ErrAlias) {
		return err
	}
	return backend.ErrExists
}

func (l linkOverTaken) Link(ctx context.Context, source backend.Backend, from, to string) error {
	_ = os.Remove(filepath.Join(l.Dir(), to))
	return l.Local.Link(ctx, source, from, to)
}

func (l movingDuplicate) Duplicate(ctx context.Context, from, to string) error {
	return l.Move(ctx, from, to)
}

func (ignoredObstacles) MoveObstruction(context.Context, string, string) (string, error) {
	return "", nil
}

func (idleTouch) Touch(context.Context, string) error { return nil }

func (l pruneAll) Prune(ctx context.Context, _ func(string) bool) error {
	return l.Local.Prune(ctx, func(dir string) bool { return dir[0] != '.' })
}

func (l blindToDangling) IsLink(path string) bool {
	return l.Local.IsLink(path) && errorOf(os.Stat(filepath.Join(l.Dir(), path))) == nil
}

func (noShards) StartRecovery(backend.Names) error { return nil }

func (l fileAsEmptyDir) ListHidden(ctx context.Context, dir string) ([]string, error) {
	names, _ := l.Local.ListHidden(ctx, dir)
	return names, nil
}

func (l everyTemp) AbandonedTemps(ctx context.Context) ([]string, error) {
	return l.ListHidden(ctx, backend.TempDir)
}

func TestWrongLocalsFail(t *testing.T) {
	type local = backend.Local
	faults := map[string]func(local) local{
		"Dir/is relative":                   func(l local) local { return relativeDir{l} },
		"Usage/misses changes":              func(l local) local { return fixedUsage{l} },
		"AuditUsage/finds nothing":          func(l local) local { return trustingAudit{l} },
		"Space/ignores the directory":       func(l local) local { return spaceOfRoot{l} },
		"Recovery/does not count again":     func(l local) local { return noRecount{l} },
		"Move/replaces":                     func(l local) local { return replacingMove{l} },
		"Move/takes an alias for a copy":    func(l local) local { return aliasAsTaken{l} },
		"Link/replaces":                     func(l local) local { return linkOverTaken{l} },
		"Duplicate/moves":                   func(l local) local { return movingDuplicate{l} },
		"MoveObstruction/does nothing":      func(l local) local { return ignoredObstacles{l} },
		"Touch/does nothing":                func(l local) local { return idleTouch{l} },
		"Prune/ignores the pick":            func(l local) local { return pruneAll{l} },
		"Links/misses a dangling one":       func(l local) local { return blindToDangling{l} },
		"UnreachableShard/is absent":        func(l local) local { return noShards{l} },
		"ListHidden/takes a file for empty": func(l local) local { return fileAsEmptyDir{l} },
		"AbandonedTemps/lists live ones":    func(l local) local { return everyTemp{l} },
		"Closed/goes on working":            func(l local) local { return idleTouch{l} },
	}
	proven := map[string]bool{}
	for name, spoil := range faults {
		check, _, _ := strings.Cut(name, "/")
		proven[check] = true
		t.Run(name, func(t *testing.T) {
			wantCaught(t, func(s subject) { localChecks[check](localSubject{s, spoil(s.b.Traits().Local)}) }, func() backend.Backend {
				b, err := disk.Open(t.TempDir(), disk.Options{})
				if err != nil {
					panic(err) // a failure of the check would count as a success
				}
				return b
			})
		})
	}
	for name := range localChecks {
		if !proven[name] {
			t.Errorf("no wrong back end shows that the check %s can fail", name)
		}
	}
}
