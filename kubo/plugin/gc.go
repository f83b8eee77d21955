package plugin

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/callstack"
	"github.com/caslfs/flatfs/internal/lost"
)

// The package that marks and sweeps, and its function that reads the blocks below pins.
const (
	kuboGC       = "github.com/ipfs/kubo/gc."
	kuboPinsWalk = kuboGC + "ColoredSet.func1"
)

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
	history *history
	// running is set while the GC lock is held.
	running atomic.Pointer[children]
}

func newGCBlocks(inner boxo.GCBlockstore, h *history) boxo.GCBlockstore {
	if h.store == nil {
		return inner
	}
	return &gcBlocks{GCBlockstore: inner, history: h}
}

// children has what the nodes that one GC has read say of their dag-pb children.
type children struct {
	seed   maphash.Seed
	mu     sync.Mutex
	byHash map[uint64]lost.Child
}

func (c *children) key(block cid.Cid) uint64 { return maphash.Bytes(c.seed, block.Hash()) }

func (c *children) add(parent blocks.Block) {
	if parent.Cid().Type() != cid.DagProtobuf {
		return
	}
	lost.EachChild(parent.RawData(), func(link cid.Cid, child lost.Child) {
		if link.Type() == cid.DagProtobuf {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.byHash[c.key(link)] = child
		}
	})
}

func (c *children) get(block cid.Cid) lost.Child {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byHash[c.key(block)]
}

type unlockFunc func(context.Context)

func (f unlockFunc) Unlock(ctx context.Context) { f(ctx) }

func (g *gcBlocks) GCLock(ctx context.Context) boxo.Unlocker {
	unlocker := g.GCBlockstore.GCLock(ctx)
	g.history.readLost()
	g.running.Store(&children{seed: maphash.MakeSeed(), byHash: map[uint64]lost.Child{}})
	return unlockFunc(func(ctx context.Context) {
		g.running.Store(nil)
		g.history.saveOrLog()
		unlocker.Unlock(ctx)
	})
}

// pinLockKey marks the context of a command whose wrapper holds the pin lock for it.
type pinLockKey struct{}

func (g *gcBlocks) PinLock(ctx context.Context) boxo.Unlocker {
	if ctx.Value(pinLockKey{}) != nil { // a second hold would wait behind a GC that waits for the first
		return unlockFunc(func(context.Context) {})
	}
	return g.GCBlockstore.PinLock(ctx)
}

func (g *gcBlocks) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	block, err := g.GCBlockstore.Get(ctx, c)
	known := g.running.Load()
	switch {
	case known == nil || !callstack.Includes(kuboGC):
		return block, err
	case err == nil:
		known.add(block)
		return block, nil
	}
	if err := g.mayGoOn(ctx, c, known.get(c), err); err != nil {
		return nil, err
	}
	// GC marks the CID that it asked for, and finds no links in a raw block.
	return blocks.NewBlockWithCid(nil, cid.NewCidV1(cid.Raw, c.Hash()))
}

// mayGoOn returns nil if GC need not know what lies below a block that could not be read.
func (g *gcBlocks) mayGoOn(ctx context.Context, c cid.Cid, child lost.Child, failure error) error {
	const advice = "restore the block, or give up what lay below it with `casl repair --drop`"
	wasParent, err := g.history.wasParent(ctx, c)
	if err != nil {
		return err
	}
	entry, listed, listErr := g.history.lostEntry(c)
	if !ipld.IsNotFound(failure) { // any entry is about an earlier loss
		entry.LeafSize = leafSizeOf(ctx, g.history.store, c)
	}
	switch {
	case !wasParent && child.IsLeaf(entry.LeafSize):
		return nil
	case isDamage(failure):
		return fmt.Errorf("%w; %s", failure, advice)
	case !ipld.IsNotFound(failure):
		return failure
	case listErr != nil:
		return fmt.Errorf("the block is absent, and may be lost: %w; run `casl repair`", listErr)
	case entry.Dropped:
		return nil
	case listed:
	case wasParent || callstack.Includes(kuboPinsWalk):
		// On the list, `casl repair` can restore it or give it up.
		_ = g.history.editLost(func(list lost.List) { list.Set(lost.Block{CID: c}) })
	default:
		return failure
	}
	return errors.New("the node had this block and has lost it; " + advice)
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
