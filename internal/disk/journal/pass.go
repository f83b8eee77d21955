package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/logs"
	"github.com/caslfs/flatfs/internal/parallel"
)

// maxLockWait keeps a stopped process from holding up a pass, and a Sync behind
// it. The torn file stays hidden, and a later pass removes it.
const maxLockWait = time.Second

// pass is one attempt to deal with every suspect.
type pass struct {
	*Journal
	doubts *doubts
	cancel context.CancelFunc
	// noted is closed once each suspect that may be only in the page cache is
	// flushed, or noted for the next barrier.
	noted chan struct{}
	done  chan struct{}

	mu sync.Mutex // guards the rest, until done
	// reached is the progress that the next barrier makes true.
	reached map[string]string
	err     error
}

func (p *pass) run(ctx context.Context) {
	defer close(p.done)
	defer p.cancel()
	p.reached = map[string]string{}
	maps.Copy(p.reached, p.doubts.Dirs)
	cached, rest, err := p.sortDirs()
	p.recoverDirs(ctx, cached)
	close(p.noted)
	p.recoverDirs(ctx, rest)
	if err == nil {
		err = p.finish(append(cached, rest...))
	}
	if p.err = cmp.Or(err, p.err); p.err != nil && !errors.Is(p.err, context.Canceled) {
		logs.Get().Warn("recovery from an unclean stop is unfinished", "error", p.err)
	}
}

// sortDirs flushes what it can with one call. It returns the directories whose
// suspects may still be only in the page cache, and the others that need a look.
func (p *pass) sortDirs() (cached, rest []string, err error) {
	crashes := p.doubts.crashes
	mayBeCached := slices.ContainsFunc(crashes, func(c crash) bool {
		same, known := compareBoots(c.Mount, p.tree.Mount)
		return same || !known
	})
	syncedAll := false
	if mayBeCached && p.tree.HasSyncfs {
		if syncedAll, err = p.commits.SyncAll(); !syncedAll {
			p.distrustCache()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	dirs, err := p.env.Dirs(context.Background()) // never cut short, so that each pass gets somewhere
	for _, dir := range dirs {
		if p.reached[dir] == wholeDir {
			continue
		}
		if !mayBeCached {
			rest = append(rest, dir)
			continue
		}
		// A link may lead to the root's drive only because its own is not mounted.
		info, err := p.tree.Lstat(dir)
		switch {
		case !syncedAll || err != nil || info.Type != sys.Dir || info.Device != p.tree.Device:
			cached = append(cached, dir)
		case slices.ContainsFunc(crashes, func(c crash) bool { return !p.cacheSurvived(c, info) }):
			rest = append(rest, dir)
		}
	}
	return cached, rest, err
}

// distrustCache tells later openers that the page cache may hold what the drive does not.
func (p *pass) distrustCache() {
	for _, c := range p.doubts.crashes {
		for _, suffix := range []string{liveSuffix, crashedSuffix} {
			_ = p.tree.Replace(ownedPath(c.owner, suffix), ownedPath(c.owner, lostSuffix))
		}
	}
}

// recoverDirs goes on after a failure, so that one bad directory holds up no other.
func (p *pass) recoverDirs(ctx context.Context, dirs []string) {
	_ = parallel.Each(len(dirs), tree.Workers(), func(i int) error {
		reached, err := p.recoverDir(ctx, dirs[i], p.doubts.Dirs[dirs[i]])
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.err = cmp.Or(p.err, err); reached != "" {
			p.reached[dirs[i]] = reached
		}
		return ctx.Err()
	})
}

// recoverDir deals with the files whose names come after from, and returns the new progress.
func (p *pass) recoverDir(ctx context.Context, dir, from string) (reached string, failure error) {
	if err := p.tree.CheckDir(dir); err != nil {
		return from, err
	}
	entries, err := p.tree.Entries(dir)
	if err != nil {
		return from, p.tree.PathError("recover", dir, err)
	}
	slices.SortFunc(entries, func(a, b sys.Entry) int { return strings.Compare(a.Name, b.Name) })
	reached = from
	for _, entry := range entries {
		if entry.Name <= from {
			continue
		}
		path, wait := dir+"/"+entry.Name, maxLockWait
		if failure != nil {
			wait = 0
		}
		if err := p.tree.ConfirmAbsence(path, p.recoverFile(path, wait)); !tree.Absent(err) {
			failure = cmp.Or(failure, p.tree.PathError("recover", path, err))
		}
		if failure == nil {
			reached = entry.Name
		}
		if err := cmp.Or(ctx.Err(), p.commits.Throttle()); err != nil {
			return reached, err
		}
	}
	// A link to an empty directory may be one to a mount point, whose drive comes later.
	if link, err := p.tree.IsLink(dir); failure != nil || err != nil || link && len(entries) == 0 {
		return reached, cmp.Or(failure, p.tree.PathError("recover", dir, err))
	}
	return wholeDir, nil
}

func (p *pass) recoverFile(path string, lockWait time.Duration) error {
	suspect, hashed, err := p.examine(path, p.doubts.crashes)
	if errors.Is(err, ErrTorn) {
		ctx, cancel := context.WithTimeout(context.Background(), lockWait)
		defer cancel()
		err = p.env.RemoveIf(ctx, path, func() (bool, error) {
			// Again under the lock, since a writer may have replaced it.
			if _, _, err := p.examine(path, p.doubts.crashes); !errors.Is(err, ErrTorn) {
				return false, err
			}
			return true, nil
		})
	}
	if suspect && err == nil {
		p.commits.Note(commit.Change{Path: path, Scope: commit.Unflushed, Hashed: hashed})
	}
	return err
}

// finish makes the work durable. Then it removes the windows or, if any of dirs is
// left, saves the progress. A newer pass's doubts are left alone.
func (p *pass) finish(dirs []string) error {
	if err := p.commits.Barrier(); err != nil {
		return err
	}
	if slices.ContainsFunc(dirs, func(dir string) bool { return p.reached[dir] != wholeDir }) {
		left := &doubts{p.doubts.crashes, progress{p.doubts.Owners, p.reached}}
		p.saveProgress(left.progress)
		p.recovery.doubts.CompareAndSwap(p.doubts, left)
		return nil
	}
	p.recovery.doubts.CompareAndSwap(p.doubts, nil)
	paths := []string{progressFile}
	for _, c := range p.doubts.crashes {
		_, _, _ = p.inspectLive(c.owner, true) // in case the scan could not retire it
		paths = append(paths, ownedPath(c.owner, crashedSuffix), ownedPath(c.owner, lostSuffix))
	}
	for _, path := range paths {
		if err := p.tree.Remove(path); err != nil && !tree.Absent(err) {
			return p.tree.PathError("remove", path, err)
		}
	}
	return p.tree.PathError("sync", backend.TempDir, errors.Join(p.tree.SyncDir(backend.TempDir), p.tree.SyncDrive()))
}
