// Package blockstore is a Boxo Blockstore on a [flatfs.Store].
//
// Boxo's own Blockstore reaches a datastore by multihash, so in a CASL store it
// would name every block raw. This one passes the CID on, and the file gets the
// block's true name.
//
// To put Boxo's caches in front of it, use [Cached].
package blockstore

import (
	"context"
	"errors"
	"fmt"
	"math"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	logging "github.com/ipfs/go-log/v2"

	"github.com/caslfs/flatfs"
)

var log = logging.Logger("caslfs/blockstore")

// listAhead is how many CIDs a listing may be ahead of its reader.
const listAhead = 256

// Blockstore finds blocks by multihash. An absent block is [ipld.ErrNotFound],
// and a damaged one is [flatfs.ErrCorrupt]. It is safe for concurrent use.
type Blockstore struct {
	store *flatfs.Store
}

var (
	_ boxo.Blockstore           = (*Blockstore)(nil)
	_ boxo.Viewer               = (*Blockstore)(nil)
	_ boxo.AllKeysChanWithErrer = (*Blockstore)(nil)
)

// New is a view of a store, which the caller still syncs and closes.
func New(store *flatfs.Store) *Blockstore { return &Blockstore{store} }

// Get returns a block, verified, under the CID that was asked for.
func (b *Blockstore) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	data, err := b.store.Get(ctx, c)
	if err != nil {
		return nil, lookupError(c, err)
	}
	return blocks.NewBlockWithCid(data, c)
}

// View calls use with a block's verified bytes, and returns its error.
func (b *Blockstore) View(ctx context.Context, c cid.Cid, use func([]byte) error) error {
	data, err := b.store.Get(ctx, c)
	if err != nil {
		return lookupError(c, err)
	}
	return use(data)
}

// Has is false for a block that is known to be damaged, so that callers put it again.
func (b *Blockstore) Has(ctx context.Context, c cid.Cid) (bool, error) { return b.store.Has(ctx, c) }

// GetSize is a block's length. With an error it is -1.
func (b *Blockstore) GetSize(ctx context.Context, c cid.Cid) (int, error) {
	size, err := b.store.Size(ctx, c)
	if err != nil {
		return -1, lookupError(c, err)
	}
	if size > math.MaxInt {
		return -1, fmt.Errorf("%s: %w", c, flatfs.ErrTooLarge)
	}
	return int(size), nil
}

func lookupError(c cid.Cid, err error) error {
	if errors.Is(err, flatfs.ErrNotFound) {
		return ipld.ErrNotFound{Cid: c}
	}
	return err
}

// Put stores a block or heals it. It fails with [flatfs.ErrMismatch].
func (b *Blockstore) Put(ctx context.Context, block blocks.Block) error {
	return b.store.PutBlock(ctx, block.Cid(), block.RawData())
}

// PutMany is Put in one batch. If any block does not match its hash, none is stored.
func (b *Blockstore) PutMany(ctx context.Context, many []blocks.Block) error {
	batch := b.store.NewBatch()
	defer batch.Discard()
	for _, block := range many {
		if err := batch.PutBlock(ctx, block.Cid(), block.RawData()); err != nil {
			return err
		}
	}
	return batch.Commit(ctx)
}

// DeleteBlock removes a block under every codec. An absent block is no error.
func (b *Blockstore) DeleteBlock(ctx context.Context, c cid.Cid) error { return b.store.Delete(ctx, c) }

// AllKeysChan is AllKeysChanWithErr, with a failure only logged.
func (b *Blockstore) AllKeysChan(ctx context.Context) (<-chan cid.Cid, error) {
	keys, _, err := b.AllKeysChanWithErr(ctx)
	return keys, err
}

// AllKeysChanWithErr lists each block once, damaged or not. The CIDs are raw in
// either layout, because Kubo's garbage collector deletes any block that is
// listed under another codec; [flatfs.Store.All] gives the true ones. Once the
// channel is drained, the function says why the listing is short, if it is.
func (b *Blockstore) AllKeysChanWithErr(ctx context.Context) (<-chan cid.Cid, func() error, error) {
	keys, done := make(chan cid.Cid, listAhead), make(chan struct{})
	var failure error
	go func() {
		defer close(done)
		defer close(keys)
		if failure = b.list(ctx, keys); failure != nil && ctx.Err() == nil {
			log.Errorw("the listing of blocks is incomplete", "error", failure)
		}
	}()
	return keys, func() error { <-done; return failure }, nil
}

func (b *Blockstore) list(ctx context.Context, keys chan<- cid.Cid) error {
	for c, err := range b.store.Blocks(ctx) {
		if err != nil {
			return err
		}
		if c.Type() != cid.Raw {
			c = cid.NewCidV1(cid.Raw, c.Hash())
		}
		select {
		case keys <- c:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
