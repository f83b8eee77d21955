package plugin

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/repo"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/callstack"
	"github.com/caslfs/flatfs/internal/lost"
)

// kuboGC is the package that marks and sweeps.
const kuboGC = "github.com/ipfs/kubo/gc"

// withoutLinks is a block of each codec that has no links.
var withoutLinks = map[uint64][]byte{cid.DagProtobuf: {}, cid.DagCBOR: {0xa0}, cid.DagJSON: []byte("{}")}

// gcBlocks is the node's block store, with other answers for the garbage
// collector about blocks that cannot be read.
//
// Kubo's GC stops at any such block, except one that is absent below MFS: that
// it takes for never fetched, and it deletes whatever lay below. Here instead:
//
//   - a block whose parent shows it to be a leaf does not stop GC;
//   - nor does one that the operator has given up;
//   - any other that the node had and lost stops GC, also below MFS.
//
// GC passes nothing that tells its reads from others, so they are known by the
// call stack. Nobody else may see the blocks that stand in for unreadable ones.
type gcBlocks struct {
	boxo.GCBlockstore
	store   *flatfs.Store
	parents *parents
	// running is set while the GC lock is held, by GC or by `block rm`.
	running atomic.Pointer[collection]
}

func newGCBlocks(inner boxo.GCBlockstore, r repo.Repo, p *parents) boxo.GCBlockstore {
	if store := storeOf(r); store != nil {
		return &gcBlocks{GCBlockstore: inner, store: store, parents: p}
	}
	return inner
}

// collection is what is known during one hold of the GC lock.
type collection struct {
	mu sync.Mutex
	// children has what the parents read so far say, by a keyed hash of the multihash.
	children map[uint64]lost.Child
	seed     maphash.Seed
	lost     lost.List
	lostErr  error
}

func (c *collection) key(block cid.Cid) uint64 { return maphash.Bytes(c.seed, block.Hash()) }

type unlockFunc func(context.Context)

func (f unlockFunc) Unlock(ctx context.Context) { f(ctx) }

func (g *gcBlocks) GCLock(ctx context.Context) boxo.Unlocker {
	unlocker := g.GCBlockstore.GCLock(ctx)
	run := &collection{children: map[uint64]lost.Child{}, seed: maphash.MakeSeed()}
	run.lost, run.lostErr = lost.Read(ctx, g.store.Backend())
	before := maps.Clone(run.lost)
	g.running.Store(run)
	return unlockFunc(func(ctx context.Context) {
		defer unlocker.Unlock(ctx)
		g.running.Store(nil)
		g.parents.saveOrLog(ctx)
		run.mu.Lock()
		defer run.mu.Unlock()
		if run.lostErr != nil || maps.Equal(run.lost, before) {
			return
		}
		if err := run.lost.Write(context.WithoutCancel(ctx), g.store.Backend()); err != nil {
			log.Errorf("cannot update the list of lost blocks: %v", err)
		}
	})
}

func (g *gcBlocks) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	block, err := g.GCBlockstore.Get(ctx, c)
	run := g.running.Load()
	switch {
	case run == nil || !callstack.Includes(kuboGC):
		return block, err
	case err == nil:
		run.found(block)
		return block, nil
	case ipld.IsNotFound(err) || isDamage(err):
		return g.unreadable(ctx, run, c, err)
	}
	return nil, err
}

func (c *collection) found(block blocks.Block) {
	children := map[uint64]lost.Child{}
	if block.Cid().Type() == cid.DagProtobuf {
		lost.EachChild(block.RawData(), func(link cid.Cid, child lost.Child) {
			if link.Type() == cid.DagProtobuf {
				children[c.key(link)] = child
			}
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.children, children)
	c.lost.Delete(block.Cid())
}

// unreadable answers GC about a block that is absent or damaged.
func (g *gcBlocks) unreadable(ctx context.Context, run *collection, c cid.Cid, failure error) (blocks.Block, error) {
	const advice = "restore the block, or give up what lay below it with `casl repair --drop`"
	wasParent, err := g.parents.has(ctx, c)
	if err != nil {
		return nil, err
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	entry, listed := run.lost.Get(c)
	if isDamage(failure) { // any entry is about an earlier loss
		entry.LeafSize = leafSizeOf(ctx, g.store, c)
	}
	switch {
	case !wasParent && run.children[run.key(c)].IsLeaf(entry.LeafSize):
		return standIn(c, failure)
	case isDamage(failure):
		return nil, fmt.Errorf("%w; %s", failure, advice)
	case run.lostErr != nil:
		return nil, fmt.Errorf("the block is absent, and may be lost: %w; run `casl repair`", run.lostErr)
	case entry.Dropped:
		return standIn(c, failure)
	case !wasParent && !listed:
		return nil, failure
	case !listed: // so that `casl repair` can restore it, or give it up
		run.lost.Set(lost.Block{CID: c})
	}
	return nil, errors.New("the node had this block and has lost it; " + advice)
}

// standIn lets GC mark a block and go on. For an unknown codec it returns the failure.
func standIn(c cid.Cid, failure error) (blocks.Block, error) {
	data, known := withoutLinks[c.Type()]
	if !known {
		return nil, failure
	}
	return blocks.NewBlockWithCid(data, c)
}

// DeleteBlock also strikes a block off the list of lost ones: nothing needs it
// any more, or the operator has given it up with `block rm`.
func (g *gcBlocks) DeleteBlock(ctx context.Context, c cid.Cid) error {
	err := g.GCBlockstore.DeleteBlock(ctx, c)
	if run := g.running.Load(); run != nil && (err == nil || ipld.IsNotFound(err)) {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.lost.Delete(c)
	}
	return err
}

func isDamage(err error) bool {
	return errors.Is(err, flatfs.ErrCorrupt) || errors.Is(err, boxo.ErrHashMismatch)
}

func leafSizeOf(ctx context.Context, store *flatfs.Store, damaged cid.Cid) int {
	path, err := store.Path(ctx, damaged)
	if err != nil {
		return 0
	}
	return lost.LeafSize(ctx, store.Backend(), path)
}
