package plugin

import (
	"context"
	"sync"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/lost"
)

// parentKeys is where the repo's own datastore has a key for each of [parents].
var parentKeys = datastore.NewKey("/caslfs/parents")

// maxUnsaved bounds the changes that wait in memory.
const maxUnsaved = 4096

// parents is the set of dag-pb blocks with links that the node has had, and has
// not deleted on purpose. MFS may hold entries that were never fetched, so only
// this shows that a missing one is a loss. It is kept apart from the blocks, to
// outlast whatever happens to them.
//
// Each save is a flush, so changes wait for the next MFS root or the node's stop.
type parents struct {
	datastore datastore.Batching

	mu      sync.RWMutex
	unsaved map[datastore.Key]bool // whether the key is in the set
}

func newParents(lifecycle fx.Lifecycle, ds datastore.Batching) *parents {
	p := &parents{datastore: ds, unsaved: map[datastore.Key]bool{}}
	lifecycle.Append(fx.StopHook(p.saveOrLog))
	return p
}

func parentKey(c cid.Cid) datastore.Key { return parentKeys.Child(flatfs.Key(c)) }

func (p *parents) has(ctx context.Context, c cid.Cid) (bool, error) {
	key := parentKey(c)
	p.mu.RLock()
	defer p.mu.RUnlock()
	if member, changed := p.unsaved[key]; changed {
		return member, nil
	}
	return p.datastore.Has(ctx, key)
}

// note adds a block, if it is a parent.
func (p *parents) note(ctx context.Context, block blocks.Block) {
	if block.Cid().Type() == cid.DagProtobuf && lost.HasLinks(block.RawData()) {
		p.set(ctx, block.Cid(), true)
	}
}

func (p *parents) set(ctx context.Context, c cid.Cid, member bool) {
	if known, err := p.has(ctx, c); err == nil && known == member {
		return
	}
	p.mu.Lock()
	p.unsaved[parentKey(c)] = member
	full := len(p.unsaved)%maxUnsaved == 0 // not at each change, if saves are failing
	p.mu.Unlock()
	if full {
		p.saveOrLog(ctx)
	}
}

// saveOrLog keeps the changes for the next try. A full disk must not stop GC.
func (p *parents) saveOrLog(ctx context.Context) {
	if err := p.save(context.WithoutCancel(ctx)); err != nil {
		log.Errorf("cannot record which blocks the node has had: %v", err)
	}
}

func (p *parents) save(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsaved) == 0 {
		return nil
	}
	changes := changeSet{}
	for key, member := range p.unsaved {
		changes[key] = change{deletes: !member}
	}
	if err := changes.commit(ctx, p.datastore); err != nil {
		return err
	}
	clear(p.unsaved)
	return nil
}

// notingParents is a block store that keeps [parents] up to date.
type notingParents struct {
	boxo.Blockstore
	parents *parents
}

func (n notingParents) Put(ctx context.Context, block blocks.Block) error {
	err := n.Blockstore.Put(ctx, block)
	if err == nil {
		n.parents.note(ctx, block)
	}
	return err
}

func (n notingParents) PutMany(ctx context.Context, many []blocks.Block) error {
	if err := n.Blockstore.PutMany(ctx, many); err != nil {
		return err
	}
	for _, block := range many {
		n.parents.note(ctx, block)
	}
	return nil
}

// Get takes in the blocks that were stored by stock Kubo, or by another program.
func (n notingParents) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	block, err := n.Blockstore.Get(ctx, c)
	if err == nil {
		n.parents.note(ctx, block)
	}
	return block, err
}

func (n notingParents) DeleteBlock(ctx context.Context, c cid.Cid) error {
	err := n.Blockstore.DeleteBlock(ctx, c)
	if err == nil {
		n.parents.set(ctx, c, false)
	}
	return err
}
