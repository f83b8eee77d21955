// Package usage keeps the total size of a store's files, so that asking for it
// seldom needs a count.
//
// The total is in the usage file (file.go). Each process adds up its own changes in
// memory, and adds that sum to the file, under the temp directory's lock, after each
// background flush and at Close.
//
// The file says whether its figure is exact. It stops being so when a writer dies,
// when another program rewrites it, and when a change may be in both a count and a
// later addition. The next caller who asks for the usage then starts a count
// (count.go), which runs beside the writers.
//
// The figure is only a hint. Nothing here is flushed, no failure here fails a write,
// and no wait for another process is longer than lockWait.
package usage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/logs"
)

const (
	// countWait is how long Get waits for a count before it gives an estimate.
	countWait = 2 * time.Second
	// lockWait is shorter than the time between two background flushes.
	lockWait = 500 * time.Millisecond
)

// Env is what a Counter needs of the rest of the back end.
type Env struct {
	// Dirs lists the root's visible directories.
	Dirs func(ctx context.Context) ([]string, error)
	// ReadDir passes on a directory's entries with their sizes. The root is ".".
	ReadDir func(ctx context.Context, dir string, visit func(backend.Page)) error
	// DeadWriters names those that died without the usage file being told.
	DeadWriters func() ([]string, error)
	// AwaitRecovery waits for the removal of torn files, which ReadDir hides before they are gone.
	AwaitRecovery func(ctx context.Context) error
}

// Counter is one process's share of the total.
type Counter struct {
	tree *tree.Tree
	env  Env

	// changes is held shared around each change and its booking. It guards count.
	changes sync.RWMutex
	count   *count
	// delta is the sum of the changes that the file lacks.
	delta atomic.Int64
	// began is when the first of them was made, in Unix nanoseconds, or 0.
	began atomic.Int64
	// wrote is set by the first change that succeeds. Until then the directory may be no store.
	wrote atomic.Bool

	mu sync.Mutex // makes the file and delta one figure, and guards the rest
	// unsaved is a count that could not be written to the file.
	unsaved *record
	// deadWriters are those that unsaved allows for.
	deadWriters []string
	// restUntil keeps inconclusive counts of a busy store from running back to back.
	restUntil time.Time
}

// New returns a Counter, which reads and writes nothing until it is asked to.
func New(t *tree.Tree, env Env) *Counter { return &Counter{tree: t, env: env} }

// counted leaves out hidden files and directories, and the usage file itself.
func counted(path string) bool {
	return path[0] != '.' && path != backend.UsageFile && !strings.Contains(path, "/.")
}

// Account runs a step that, if it succeeds, changes the size at path by delta.
func (u *Counter) Account(path string, delta int64, step func() error) error {
	if !counted(path) {
		return step()
	}
	u.changes.RLock()
	defer u.changes.RUnlock()
	if u.began.Load() == 0 {
		u.began.CompareAndSwap(0, time.Now().UnixNano())
	}
	if err := step(); err != nil {
		return err
	}
	u.delta.Add(delta)
	if !u.wrote.Load() {
		u.wrote.Store(true)
	}
	if u.count != nil {
		u.count.book(tree.DirOf(path), delta)
	}
	return nil
}

// Get gives the total. Other processes' last second may be missing.
func (u *Counter) Get(ctx context.Context) (backend.Usage, error) {
	dead, err := u.env.DeadWriters()
	if err != nil {
		return backend.Usage{}, err
	}
	now, resting := u.current(dead)
	if now.Exact || resting {
		return now, nil
	}
	c := u.startCount()
	waiting, cancel := context.WithTimeout(ctx, countWait)
	defer cancel()
	switch err := u.tree.Await(waiting, c.done); {
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
	case err != nil:
		return backend.Usage{}, err
	case c.err == nil:
		now, _ = u.current(dead)
		return now, nil
	case errors.Is(c.err, backend.ErrUnreachable):
		return backend.Usage{}, c.err
	default:
		logs.Get().Warn("could not count the disk usage", "error", c.err)
	}
	if now.Bytes <= 0 || now.Bytes == u.delta.Load() { // there was no saved figure
		now.Bytes = c.estimate()
	}
	return now, nil
}

func (u *Counter) current(deadWriters []string) (now backend.Usage, resting bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Equal(deadWriters, u.deadWriters) {
		u.unsaved, u.deadWriters = nil, deadWriters
	}
	r, stale := u.load(), len(deadWriters) > 0
	if u.unsaved != nil && u.unsaved.Ours.Changed == r.Ours.Changed {
		r, stale = *u.unsaved, false
	}
	began := u.began.Load()
	now.Exact = r.exact() && !stale && (began == 0 || began >= r.Ours.Counted)
	now.Bytes = max(r.Bytes+u.delta.Load(), 0)
	return now, time.Now().Before(u.restUntil)
}

// Save adds this process's changes to the file. After an error they wait for the next Save.
func (u *Counter) Save() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changes.Lock()
	if u.count != nil || u.began.Load() == 0 || !u.wrote.Load() { // a count saves them with its result
		u.changes.Unlock()
		return nil
	}
	delta, began := u.delta.Swap(0), u.began.Swap(0)
	u.changes.Unlock()

	err := u.withLock(lockWait, func() error {
		r := u.load()
		if r.Bytes > 0 || r.exact() { // else it stays 0, which makes go-ds-flatfs count too
			// A count that ended after our first change may include it.
			r.set(r.Bytes+delta, r.exact() && began >= r.Ours.Counted && u.unsaved == nil)
		}
		r.Ours.Changed = time.Now().UnixNano()
		return u.store(r)
	})
	if err != nil {
		u.delta.Add(delta)
		u.began.Store(began)
		return err
	}
	u.unsaved = nil
	return nil
}

// Invalidate makes the next Get count, in every process. It does not wait for the lock.
func (u *Counter) Invalidate() error {
	return u.withLock(0, func() error {
		r := u.load()
		wasExact := r.exact()
		r.set(r.Bytes, false)
		r.Ours.Changed = time.Now().UnixNano()
		if u.store(r) == nil || !wasExact {
			return nil
		}
		return u.tree.Remove(backend.UsageFile) // which a full disk allows
	})
}

// Close waits for a running count to stop, and saves. It fails if the file may
// now call a wrong figure exact. The tree must be closing.
func (u *Counter) Close() error {
	u.changes.RLock()
	c := u.count
	u.changes.RUnlock()
	if c != nil {
		<-c.done
	}
	err := u.Save()
	if err == nil {
		return nil
	}
	logs.Get().Warn("could not save the disk usage", "error", err)
	return u.Invalidate()
}
