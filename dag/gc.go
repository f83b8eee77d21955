package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/parallel"
)

// DefaultGrace is how long [Collect] keeps a block that no root reaches.
const DefaultGrace = 24 * time.Hour

// NoGrace in [CollectOptions] keeps only what is put while [Collect] runs.
const NoGrace = time.Nanosecond

// A file's time can be earlier than the write: by a tick of the kernel's clock,
// or by up to two seconds where only whole seconds are kept.
const (
	clockTick      = 20 * time.Millisecond
	wholeSecondLag = 2 * time.Second
)

var (
	// ErrNoRoots reports an empty list of roots.
	ErrNoRoots = errors.New("no roots were given")
	// ErrKuboRepo reports a store whose pins [Collect] cannot see.
	ErrKuboRepo = errors.New("the store belongs to a Kubo repo, whose pins cannot be seen from here; use `ipfs repo gc`")
)

// CollectOptions configures [Collect]. The zero value only reports.
type CollectOptions struct {
	Delete bool
	// Grace keeps the blocks that were put this recently, and all that they link
	// to; 0 means [DefaultGrace].
	Grace time.Duration
	// Garbage, if set, is told of each file that is, or would be, deleted. It is
	// not called concurrently.
	Garbage func(flatfs.BlockInfo) error
	// Progress counts blocks marked or swept.
	Progress Progress
}

// Tally counts files. A CASL block that has two names counts twice.
type Tally struct {
	Blocks int64 `json:"blocks"`
	Bytes  int64 `json:"bytes"`
}

// Collected divides a store's blocks by their fate.
type Collected struct {
	// Live is what the roots reach.
	Live Tally `json:"live"`
	// Recent is what only the grace period keeps.
	Recent Tally `json:"recent"`
	// Garbage is what was, or would be, deleted.
	Garbage Tally `json:"garbage"`
}

// Collect finds the blocks that the roots do not reach and, if asked, deletes
// them. Blocks are matched by multihash. It fails with a [*BlockError], before it
// deletes anything, if a root is absent or a reachable block's links cannot be read.
//
// It refuses the folder of a Kubo repo, but cannot know that Kubo uses a remote store.
//
// Others may use the store meanwhile, and a block that they put is never lost.
// An old block that they only link to, without putting it again, may be.
func Collect(ctx context.Context, store *flatfs.Store, roots []cid.Cid, opts CollectOptions) (Collected, error) {
	c := &collector{store: store, CollectOptions: opts, live: newBlockSet(), recent: newBlockSet()}
	if err := c.check(ctx, roots); err != nil {
		return Collected{}, err
	}
	c.cutoff = time.Now().Add(-cmp.Or(opts.Grace, DefaultGrace))
	time.Sleep(time.Until(c.cutoff.Add(clockTick))) // from here on, no put looks old
	err := c.markLive(ctx, roots)
	if err == nil {
		err = c.markRecent(ctx)
	}
	if err != nil {
		return Collected{}, fmt.Errorf("cannot tell what is in use, so nothing was deleted: %w", err)
	}
	err = eachFile(ctx, store, func(file flatfs.BlockInfo) error { return c.sweep(ctx, file) })
	if err == nil && opts.Delete {
		err = store.Sync(ctx)
	}
	return c.result, err
}

type collector struct {
	CollectOptions
	store        *flatfs.Store
	expirer      backend.Expirer
	cutoff       time.Time
	live, recent *blockSet

	mu     sync.Mutex
	result Collected
}

func (c *collector) check(ctx context.Context, roots []cid.Cid) error {
	b := c.store.Backend()
	if !b.Traits().Remote {
		if repo, err := kuborepo.Find(b.Location("")); err != nil {
			return err
		} else if repo != nil {
			return fmt.Errorf("%s: %w", repo.Root, ErrKuboRepo)
		}
	}
	c.expirer, _ = b.(backend.Expirer)
	switch {
	case len(roots) == 0:
		return ErrNoRoots
	case c.Grace < 0:
		return fmt.Errorf("the grace period %v is negative", c.Grace)
	case c.Delete && c.expirer == nil:
		return fmt.Errorf("%s cannot delete a block on condition that it is old, so a put during the sweep could be lost: %w",
			b.Location(""), errors.ErrUnsupported)
	case c.Delete:
		// Nothing is older than the zero time. A back end that will refuse does so now, before the long marking.
		_, err := c.expirer.Expire(ctx, "probe", time.Time{})
		return err
	}
	return nil
}

func (c *collector) markLive(ctx context.Context, roots []cid.Cid) error {
	// Listings of FlatFS call every block raw, so a raw root may well have children.
	guessed := make([][]cid.Cid, len(roots))
	err := parallel.Each(len(roots), parallelism(c.store), func(i int) error {
		if _, ok := inlined(roots[i]); ok || !linkless(roots[i].Type()) {
			return ctx.Err()
		}
		var err error
		guessed[i], err = c.guessLinks(ctx, roots[i])
		return cmp.Or(ctx.Err(), blockError(roots[i], err))
	})
	if err != nil {
		return err
	}
	return walk(ctx, c.store, c.live, slices.Concat(roots, slices.Concat(guessed...)), parallelism(c.store), func(_ cid.Cid, err error) error {
		c.Progress.add(1)
		return err
	})
}

// guessLinks returns the links in a root's bytes. It errs towards keeping: with
// one of them missing, the walk refuses.
func (c *collector) guessLinks(ctx context.Context, root cid.Cid) ([]cid.Cid, error) {
	file, err := c.store.Stat(ctx, root)
	if err != nil {
		return nil, err
	}
	_, block := identify(ctx, c.store, file)
	return block.links, block.err
}

// markRecent keeps whole the DAGs that are too new to be among the roots. They
// may be half-written, so damage in them is no reason to stop.
func (c *collector) markRecent(ctx context.Context) error {
	return inGroups(c.store.Files(ctx), func(files []flatfs.BlockInfo) error {
		files = slices.DeleteFunc(files, func(file flatfs.BlockInfo) bool {
			walked := c.live.has(file.CID) || file.CID.Type() == cid.Raw && c.live.hasHash(file.CID)
			return walked || file.ModTime.Before(c.cutoffFor(file))
		})
		children := make([][]cid.Cid, len(files))
		err := parallel.Each(len(files), parallelism(c.store), func(i int) error {
			_, block := identify(ctx, c.store, files[i])
			children[i] = block.links
			c.Progress.add(1)
			return cmp.Or(ctx.Err(), ignoreDamage(files[i].CID, block.err))
		})
		if err != nil {
			return err
		}
		for _, file := range files {
			c.recent.add(file.CID)
		}
		return walk(ctx, c.store, c.recent, slices.Concat(children...), parallelism(c.store), ignoreDamage)
	})
}

func (c *collector) cutoffFor(file flatfs.BlockInfo) time.Time {
	if file.ModTime.Nanosecond() == 0 {
		return c.cutoff.Add(-wholeSecondLag)
	}
	return c.cutoff
}

func (c *collector) sweep(ctx context.Context, file flatfs.BlockInfo) error {
	c.Progress.add(1)
	tally := &c.result.Garbage
	switch cutoff := c.cutoffFor(file); {
	case c.live.hasHash(file.CID):
		tally = &c.result.Live
	case c.recent.hasHash(file.CID) || !file.ModTime.Before(cutoff):
		tally = &c.result.Recent
	case c.Delete:
		if removed, err := c.expirer.Expire(ctx, file.Path, cutoff); err != nil {
			return err
		} else if !removed { // put again since it was listed
			tally = &c.result.Recent
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	tally.Blocks++
	tally.Bytes += file.Size
	if tally == &c.result.Garbage && c.Garbage != nil {
		return c.Garbage(file)
	}
	return nil
}
