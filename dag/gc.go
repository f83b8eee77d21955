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
	"github.com/caslfs/flatfs/internal/links"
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

// maxRelistings ends the search for recent blocks in a store that is written to all the time.
const maxRelistings = 3

// ErrNoRoots reports an empty list of roots.
var ErrNoRoots = errors.New("no roots were given")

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
// deletes anything, if a root is absent or keeps no block, or if the links of a
// reachable or recent block cannot be read.
//
// It deletes only from a store that is casl's own, and otherwise fails with
// [ErrNotAdopted]. Kubo's store is [ErrKuboRepo], even for a report.
//
// Others may use the store meanwhile, and a block that they put is never lost.
// Neither is an old block that they only link to, unless the link comes as the
// sweep begins or runs. If one is deleted then, Collect ends with a [*BlockError].
func Collect(ctx context.Context, store *flatfs.Store, roots []cid.Cid, opts CollectOptions) (Collected, error) {
	c := &collector{store: store, CollectOptions: opts, deleted: links.NewSet()}
	if err := c.check(ctx, roots); err != nil {
		return Collected{}, err
	}
	c.cutoff = time.Now().Add(-cmp.Or(opts.Grace, DefaultGrace))
	time.Sleep(time.Until(c.cutoff.Add(clockTick))) // so that no later put gets a time before the cutoff
	if err := c.mark(ctx, roots); err != nil {
		return Collected{}, fmt.Errorf("cannot tell what is in use, so nothing was deleted: %w", err)
	}
	err := inGroups(store.Files(ctx), func(files []flatfs.BlockInfo) error { return c.sweepGroup(ctx, files) })
	if err == nil && opts.Delete {
		err = cmp.Or(store.Sync(ctx), c.checkLateParents(ctx))
	}
	return c.result, err
}

// collector is one run of mark and sweep:
//
//  1. Mark what the roots reach.
//  2. List the store, and mark what the recent blocks reach.
//  3. Before deleting, list it again until no new recent block turns up.
//  4. List it, and count or delete the files that are old and not marked.
//  5. After deleting, list it once more for parents that came too late.
//
// A report therefore lists the store twice.
type collector struct {
	CollectOptions
	store        *flatfs.Store
	cutoff       time.Time
	live, recent *marker // of what the roots reach, and of what only recent blocks reach

	// missed are the blocks that were marked only after they had been deleted.
	missed []cid.Cid

	mu      sync.Mutex
	result  Collected
	deleted *links.Set
}

func (c *collector) check(ctx context.Context, roots []cid.Cid) error {
	if err := checkOwner(ctx, c.store.Backend(), c.Delete); err != nil {
		return err
	}
	switch {
	case len(roots) == 0:
		return ErrNoRoots
	case c.Grace < 0:
		return fmt.Errorf("the grace period %v is negative", c.Grace)
	case c.Delete:
		// This deletes nothing, since no file is older than the zero time. It makes a back
		// end that cannot delete safely say so now, and not after the long marking.
		_, err := c.store.Backend().Expire(ctx, "probe", time.Time{})
		return err
	}
	return nil
}

func (c *collector) mark(ctx context.Context, roots []cid.Cid) (err error) {
	// The first listing waits until it is needed, so that it can leave out what is live by then.
	var recent []cid.Cid
	atRisk := sync.OnceValues(func() (_ *digestIndex, err error) {
		old := newDigestIndex()
		recent, err = c.listRecent(ctx, old)
		return old.finish(), err
	})
	c.live, c.recent = newMarker(c.store, c.noteMarked, atRisk), newMarker(c.store, c.noteMarked, atRisk)
	c.live.skipBlobs = true     // all the roots may be large blobs, and each run must not read them
	c.recent.allowAbsent = true // a recent DAG may be half written
	if err := c.markLive(ctx, roots); err != nil {
		return err
	}
	if _, err = atRisk(); err == nil {
		err = c.markRecent(ctx, recent)
	}
	for pass, again := 0, c.Delete; err == nil && again && pass < maxRelistings; pass++ {
		again, err = c.relist(ctx)
	}
	return cmp.Or(err, aboutRecent(c.recent.checkDamage()))
}

func (c *collector) noteMarked(block cid.Cid) {
	c.Progress.add(1)
	if c.result.Garbage.Blocks > 0 && c.deleted.HasHash(block) {
		c.missed = append(c.missed, block)
	}
}

func (c *collector) markLive(ctx context.Context, roots []cid.Cid) error {
	err := each(ctx, c.store, roots, func(root cid.Cid) error { return checkRoot(ctx, c.store, root) })
	if errors.Is(err, ErrEmptyRoot) {
		return fmt.Errorf("%w; leave it out, and if it came from a CAR, `casl roots` finds the real ones", err)
	} else if err != nil {
		return err
	}
	if err := c.live.follow(ctx, slices.DeleteFunc(slices.Clone(roots), isRaw)); err != nil {
		return err
	}
	if err := c.live.mark(ctx, slices.DeleteFunc(slices.Clone(roots), func(root cid.Cid) bool { return !isRaw(root) })); err != nil {
		return err
	}
	return c.live.checkDamage()
}

// listRecent returns the recent blocks that are yet to be marked. It adds the old
// ones that are not live to old, unless that is nil.
func (c *collector) listRecent(ctx context.Context, old *digestIndex) (recent []cid.Cid, _ error) {
	for file, err := range c.store.Files(ctx) {
		switch isRecent := c.isRecent(file); {
		case err != nil:
			return nil, err
		case isRecent && !c.isCovered(file.CID):
			recent = append(recent, file.CID)
		case !isRecent && old != nil && !c.live.keeps(file.CID):
			old.add(file.CID)
		}
	}
	return recent, nil
}

// markRecent keeps whole the DAGs that are too new to be among the roots. It overwrites the slice.
func (c *collector) markRecent(ctx context.Context, recent []cid.Cid) error {
	for group := range slices.Chunk(recent, groupSize) {
		if err := c.recent.mark(ctx, slices.DeleteFunc(group, c.isCovered)); err != nil {
			return aboutRecent(err)
		}
	}
	return nil
}

// relist marks the blocks that were put since the last listing, and reports whether there were any.
func (c *collector) relist(ctx context.Context) (found bool, err error) {
	recent, err := c.listRecent(ctx, nil)
	return len(recent) > 0, cmp.Or(err, c.markRecent(ctx, recent))
}

// isCovered reports whether a listed block's links, if it has any, have been followed.
func (c *collector) isCovered(block cid.Cid) bool {
	return c.live.linked.Has(block) || isRaw(block) && c.live.keeps(block) || c.recent.examined.Has(block)
}

// aboutRecent says why a block that no root reaches stops the collection.
func aboutRecent(err error) error {
	if !links.IsDamage(err) {
		return err
	}
	return fmt.Errorf("%w\nthe grace period keeps this block and all that it links to; wait until that ends, or repair or remove the block", err)
}

func (c *collector) isRecent(file flatfs.BlockInfo) bool {
	return !file.ModTime.Before(c.cutoffFor(file))
}

func (c *collector) cutoffFor(file flatfs.BlockInfo) time.Time {
	if file.ModTime.Nanosecond() == 0 {
		return c.cutoff.Add(-wholeSecondLag)
	}
	return c.cutoff
}

// sweepGroup first looks again at what may have changed: a node may have claimed
// the store, and a parent may have been put.
func (c *collector) sweepGroup(ctx context.Context, files []flatfs.BlockInfo) error {
	if err := checkOwner(ctx, c.store.Backend(), c.Delete); err != nil {
		return err
	}
	var recent []cid.Cid
	for _, file := range files {
		if c.isRecent(file) {
			recent = append(recent, file.CID)
		}
	}
	if err := cmp.Or(c.markRecent(ctx, recent), aboutRecent(c.recent.checkDamage())); err != nil {
		return err
	}
	return each(ctx, c.store, files, func(file flatfs.BlockInfo) error { return c.sweep(ctx, file) })
}

func (c *collector) sweep(ctx context.Context, file flatfs.BlockInfo) error {
	c.Progress.add(1)
	tally := &c.result.Garbage
	switch {
	case c.live.keeps(file.CID):
		tally = &c.result.Live
	case c.recent.keeps(file.CID) || c.isRecent(file):
		tally = &c.result.Recent
	case c.Delete:
		if removed, err := c.store.Backend().Expire(ctx, file.Path, c.cutoffFor(file)); err != nil {
			return err
		} else if !removed { // put again since it was listed
			tally = &c.result.Recent
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	tally.Blocks++
	tally.Bytes += file.Size
	if tally == &c.result.Garbage && c.Delete {
		c.deleted.Add(file.CID)
	}
	if tally == &c.result.Garbage && c.Garbage != nil {
		return c.Garbage(file)
	}
	return nil
}

// checkLateParents fails if a block that was put during the sweep links to one that the
// sweep deleted. That can only be reported, since the put may come after the deletion.
func (c *collector) checkLateParents(ctx context.Context) error {
	if c.result.Garbage.Blocks == 0 {
		return nil
	}
	_, err := c.relist(ctx)
	if err = cmp.Or(err, c.recent.checkDamage()); err != nil {
		return fmt.Errorf("the garbage is deleted, but what was put meanwhile could not be checked: %w", err)
	}
	for _, block := range c.missed {
		if _, err := c.store.Stat(ctx, block); err != nil {
			return fmt.Errorf("a block that was put meanwhile links to garbage that is now deleted; put its DAG again: %w", links.Wrap(block, err))
		}
	}
	return nil
}
