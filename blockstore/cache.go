package blockstore

import (
	"context"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
)

// Cached is Boxo's CachedBlockstore with only the cache that is safe here: the
// Bloom filter, if opts has one, answers Has and GetSize for absent blocks.
//
// The two-queue cache is left out, whatever opts says, as it remembers both
// answers of Has. After a "no" it reports a damaged block as not found, and a
// garbage collector then takes the block's children for garbage. After a "yes" it
// drops the Put that would heal the block, or renew its grace period.
func Cached(ctx context.Context, direct boxo.Blockstore, opts boxo.CacheOpts) (*Guard, error) {
	opts.HasTwoQueueCacheSize = min(opts.HasTwoQueueCacheSize, 0) // a negative size is still refused
	filtered, err := boxo.CachedBlockstore(ctx, direct, opts)
	if err != nil {
		return nil, err
	}
	return &Guard{filtered, direct}, nil
}

// Guard is the result of [Cached]. It reads and deletes past the Bloom filter,
// which does not know of the blocks that other processes add.
type Guard struct {
	filtered
	direct boxo.Blockstore
}

// filtered lets Guard embed without exporting a field.
type filtered = boxo.Blockstore

var (
	_ boxo.Blockstore           = (*Guard)(nil)
	_ boxo.Viewer               = (*Guard)(nil)
	_ boxo.AllKeysChanWithErrer = (*Guard)(nil)
)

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

// DeleteBlock removes a block from the store.
func (g *Guard) DeleteBlock(ctx context.Context, c cid.Cid) error {
	return g.direct.DeleteBlock(ctx, c)
}

// AllKeysChanWithErr asks the store, and reports a short listing if the store does.
func (g *Guard) AllKeysChanWithErr(ctx context.Context) (<-chan cid.Cid, func() error, error) {
	if lister, ok := g.direct.(boxo.AllKeysChanWithErrer); ok {
		return lister.AllKeysChanWithErr(ctx)
	}
	keys, err := g.direct.AllKeysChan(ctx)
	return keys, ctx.Err, err
}
