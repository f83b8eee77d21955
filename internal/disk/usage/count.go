package usage

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/parallel"
)

// countTries is how often a directory is read before we accept that it keeps changing.
const countTries = 5

// count finds what the total was when it started, while this process's writers go
// on: from each directory's size it takes away their changes to it since then.
type count struct {
	done chan struct{}
	err  error // once done

	mu      sync.Mutex // guards the rest
	changed map[string]dirChanges
	// bytes is the sum for the finished directories, out of dirs.
	bytes, finished, dirs int64
	inexact               bool
}

type dirChanges struct{ calls, bytes int64 }

func (c *count) book(dir string, delta int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed[dir] = dirChanges{c.changed[dir].calls + 1, c.changed[dir].bytes + delta}
}

// estimate scales what is counted so far.
func (c *count) estimate() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.bytes, 0) / max(c.finished, 1) * c.dirs
}

// Recount counts afresh, and waits for the result.
func (u *Counter) Recount(ctx context.Context) error {
	c := u.startCount()
	if err := u.tree.Await(ctx, c.done); err != nil {
		return err
	}
	return c.err
}

// startCount returns the running count, or starts one.
func (u *Counter) startCount() *count {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changes.Lock()
	defer u.changes.Unlock()
	if u.count == nil {
		c := &count{done: make(chan struct{}), changed: map[string]dirChanges{}}
		u.count = c
		go func() {
			defer close(c.done)
			start := time.Now()
			c.err = u.env.AwaitRecovery(u.tree.Closing)
			before := u.load()
			if c.err == nil {
				c.err = u.countDirs(c)
			}
			u.finish(c, before, time.Since(start))
		}()
	}
	return u.count
}

func (u *Counter) countDirs(c *count) error {
	dirs, err := u.env.Dirs(u.tree.Closing)
	for _, dir := range dirs {
		if err == nil { // fail before the long count, which each Get starts anew until the shard is back
			err = u.tree.CheckDir(dir)
		}
	}
	if err != nil {
		return err
	}
	dirs = append(dirs, ".")
	c.mu.Lock()
	c.dirs = int64(len(dirs))
	c.mu.Unlock()
	return parallel.Each(len(dirs), tree.Workers(), func(i int) error { return u.countDir(c, dirs[i]) })
}

func (u *Counter) countDir(c *count, dir string) error {
	// This waits for the changes in flight, which a reading may see before they are booked.
	changes := func() dirChanges {
		u.changes.Lock()
		defer u.changes.Unlock()
		return c.changed[dir]
	}
	for try := 1; ; try++ {
		before, size := changes(), int64(0)
		err := u.env.ReadDir(u.tree.Closing, dir, func(page backend.Page) {
			for _, e := range page.Entries {
				if e.Type == backend.TypeFile && counted(e.Name) {
					size += e.Info.Size
				}
			}
		})
		if err != nil {
			return err
		}
		if disturbed := changes() != before; !disturbed || try == countTries {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.bytes, c.finished, c.inexact = c.bytes+size-before.bytes, c.finished+1, c.inexact || disturbed
			return nil
		}
	}
}

// finish saves a count's result. before is the file as it was when the reading began.
func (u *Counter) finish(c *count, before record, took time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changes.Lock()
	u.count = nil
	wrote, total := u.began.Load() != 0, c.bytes
	for _, changes := range c.changed {
		total += changes.bytes
	}
	if c.err == nil {
		u.delta.Store(0)
		u.began.Store(0)
	}
	ended := time.Now()
	u.changes.Unlock()

	if u.restUntil = ended.Add(10 * took); errors.Is(c.err, backend.ErrUnreachable) {
		u.restUntil = time.Time{}
	}
	if c.err != nil {
		return
	}
	result := func() (r record) {
		// Another process that added to the file meanwhile was changing directories too.
		r.Ours.Counted, r.Ours.Changed = ended.UnixNano(), u.load().Ours.Changed
		if r.set(total, !c.inexact && r.Ours.Changed == before.Ours.Changed); r.exact() {
			u.restUntil = time.Time{}
		}
		return r
	}
	u.unsaved = nil
	err := u.withLock(lockWait, func() error {
		r := result()
		if wrote { // our own changes go in with the count, and may have disturbed another's
			r.Ours.Changed = time.Now().UnixNano()
		}
		return u.store(r)
	})
	if err != nil {
		if u.unsaved = new(result()); wrote { // the file still lacks our changes: have the next Save say so
			u.began.CompareAndSwap(0, ended.UnixNano())
		}
	}
}
