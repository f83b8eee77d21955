package blockstore

import (
	"context"
	"errors"
	"slices"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Lookups of one batch overlap, as each may be a round trip to an object store.
const (
	lookupsPerWorker = 4
	maxLookupWorkers = 16
)

// Cached is Boxo's CachedBlockstore behind a [Guard].
func Cached(ctx context.Context, direct boxo.Blockstore, opts boxo.CacheOpts) (*Guard, error) {
	cached, err := boxo.CachedBlockstore(ctx, direct, opts)
	if err != nil {
		return nil, err
	}
	return NewGuard(cached, direct), nil
}

// Guard keeps Boxo's caches from hiding damage.
//
// The two-queue cache remembers both answers of Has. After a "no" it reports a
// damaged block as not found, and a garbage collector then takes the block's
// children for garbage. After a "yes" it drops the Put that would heal it. So a
// Guard reads past the caches, and confirms their "yes". They still answer Has
// for absent blocks and GetSize, and spare the store repeated writes.
type Guard struct {
	cached, direct boxo.Blockstore
}

var (
	_ boxo.Blockstore           = (*Guard)(nil)
	_ boxo.Viewer               = (*Guard)(nil)
	_ boxo.AllKeysChanWithErrer = (*Guard)(nil)
)

// NewGuard takes two views of one store, with caches and without. From now on
// the cached one is for the Guard alone.
func NewGuard(cached, direct boxo.Blockstore) *Guard { return &Guard{cached, direct} }

// Get asks the store.
func (g *Guard) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	return g.direct.Get(ctx, c)
}

// View asks the store.
func (g *Guard) View(ctx context.Context, c cid.Cid, use func([]byte) error) error {
	block, err := g.Get(ctx, c)
	if err != nil {
		return err
	}
	return use(block.RawData())
}

// Has is false for a block that is absent or known to be damaged.
func (g *Guard) Has(ctx context.Context, c cid.Cid) (bool, error) {
	// GetSize reports damage as an error, which no cache remembers.
	switch _, err := g.cached.GetSize(ctx, c); {
	case ipld.IsNotFound(err) || errors.Is(err, flatfs.ErrCorrupt):
		return false, nil
	case err != nil:
		return false, err
	}
	return g.direct.Has(ctx, c)
}

// GetSize asks the caches.
func (g *Guard) GetSize(ctx context.Context, c cid.Cid) (int, error) { return g.cached.GetSize(ctx, c) }

// Put stores a block, even if the caches believe that it is there.
func (g *Guard) Put(ctx context.Context, block blocks.Block) error {
	if err := g.cached.Put(ctx, block); err != nil {
		return err
	}
	if stored, err := g.direct.Has(ctx, block.Cid()); stored || err != nil {
		return err
	}
	return g.direct.Put(ctx, block)
}

// PutMany is Put for several blocks.
func (g *Guard) PutMany(ctx context.Context, many []blocks.Block) error {
	if err := g.cached.PutMany(ctx, many); err != nil {
		return err
	}
	dropped := slices.Clone(many)
	err := parallel.Each(len(many), min(1+len(many)/lookupsPerWorker, maxLookupWorkers), func(i int) error {
		stored, err := g.direct.Has(ctx, many[i].Cid())
		if stored {
			dropped[i] = nil
		}
		return err
	})
	dropped = slices.DeleteFunc(dropped, func(block blocks.Block) bool { return block == nil })
	if err != nil || len(dropped) == 0 {
		return err
	}
	return g.direct.PutMany(ctx, dropped)
}

// DeleteBlock removes a block, and tells the caches.
func (g *Guard) DeleteBlock(ctx context.Context, c cid.Cid) error {
	return g.cached.DeleteBlock(ctx, c)
}

// AllKeysChan asks the store.
func (g *Guard) AllKeysChan(ctx context.Context) (<-chan cid.Cid, error) {
	return g.direct.AllKeysChan(ctx)
}

// AllKeysChanWithErr asks the store, and reports a short listing if the store does.
func (g *Guard) AllKeysChanWithErr(ctx context.Context) (<-chan cid.Cid, func() error, error) {
	if lister, ok := g.direct.(boxo.AllKeysChanWithErrer); ok {
		return lister.AllKeysChanWithErr(ctx)
	}
	keys, err := g.direct.AllKeysChan(ctx)
	return keys, ctx.Err, err
}
