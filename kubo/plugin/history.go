package plugin

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/lost"
)

// parentKeys is where the repo's own datastore has a key for each parent.
var parentKeys = datastore.NewKey("/caslfs/parents")

// saveDelay lets many changes share one flush.
const saveDelay = time.Second

// history is what GC needs to know of the blocks that the node once had.
//
// MFS may hold entries that were never fetched, so that a block is absent does
// not show that it was lost. The node therefore remembers its parents: the dag-pb
// blocks with links that it has had, and has not deleted on purpose. They are kept
// apart from the blocks, to outlast whatever happens to those. The list of lost
// blocks is in the store, where `casl repair` shares it.
type history struct {
	datastore datastore.Batching
	store     *flatfs.Store
	loadOnce  sync.Once
	// deletes rises after each delete, for [skippingRepeats].
	deletes atomic.Uint64

	mu sync.RWMutex // guards the rest
	// unsaved has the changes to the parents.
	unsaved     changeSet
	lost        lost.List
	lostErr     error
	lostChanged bool
	timer       *time.Timer // set while a save is due
	stopped     bool
}

func newHistory(lifecycle fx.Lifecycle, r repo.Repo) *history {
	h := &history{datastore: r.Datastore(), store: storeOf(r), unsaved: changeSet{}}
	lifecycle.Append(fx.StopHook(func() {
		h.saveOrLog()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.stopped = true
	}))
	return h
}

func parentKey(c cid.Cid) datastore.Key { return parentKeys.Child(flatfs.Key(c)) }

func (h *history) wasParent(ctx context.Context, c cid.Cid) (bool, error) {
	key := parentKey(c)
	h.mu.RLock()
	defer h.mu.RUnlock()
	if change, changed := h.unsaved[key]; changed {
		return !change.deletes, nil
	}
	return h.datastore.Has(ctx, key)
}

func (h *history) setParent(ctx context.Context, c cid.Cid, parent bool) {
	if was, err := h.wasParent(ctx, c); err != nil || was != parent {
		h.change(func() { h.unsaved[parentKey(c)] = change{deletes: !parent} })
	}
}

// readLost reads the list again, in case the operator has edited it.
func (h *history) readLost() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.lostChanged {
		h.lost, h.lostErr = lost.Read(context.Background(), h.store.Backend())
	}
}

// lostEntry fails if the list cannot be read in full.
func (h *history) lostEntry(c cid.Cid) (entry lost.Block, listed bool, err error) {
	h.loadOnce.Do(h.readLost)
	h.mu.RLock()
	defer h.mu.RUnlock()
	entry, listed = h.lost.Get(c)
	return entry, listed, h.lostErr
}

// editLost leaves a list that cannot be read in full as it is.
func (h *history) editLost(edit func(lost.List)) (err error) {
	h.loadOnce.Do(h.readLost)
	h.change(func() {
		if err = h.lostErr; err == nil {
			edit(h.lost)
			h.lostChanged = true
		}
	})
	return err
}

// found notes a block that is there and healthy. If it was given up, that no
// longer holds for a later loss.
func (h *history) found(ctx context.Context, block blocks.Block) {
	if block.Cid().Type() == cid.DagProtobuf && lost.HasLinks(block.RawData()) {
		h.setParent(ctx, block.Cid(), true)
	}
	h.notLost(block.Cid())
}

func (h *history) notLost(c cid.Cid) {
	if _, listed, _ := h.lostEntry(c); listed {
		_ = h.editLost(func(list lost.List) { list.Delete(c) })
	}
}

func (h *history) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if edit(); h.timer == nil {
		h.timer = time.AfterFunc(saveDelay, h.saveOrLog)
	}
}

// saveOrLog does not fail its caller, as a full disk must not stop GC.
func (h *history) saveOrLog() {
	if err := h.save(); err != nil {
		log.Errorf("cannot record which blocks the node has had and lost: %v", err)
	}
}

// save keeps what it could not write for the next try.
func (h *history) save() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
	if h.stopped {
		return nil
	}
	ctx := context.Background()
	if len(h.unsaved) > 0 {
		if err = h.unsaved.commit(ctx, h.datastore); err == nil {
			h.unsaved = changeSet{}
		}
	}
	if h.lostChanged {
		lostErr := h.lost.Write(ctx, h.store.Backend())
		h.lostChanged, err = lostErr != nil, errors.Join(err, lostErr)
	}
	return err
}

// keepingHistory is a block store that keeps a [history] up to date.
type keepingHistory struct {
	boxo.Blockstore
	history *history
}

func (k keepingHistory) Put(ctx context.Context, block blocks.Block) error {
	err := k.Blockstore.Put(ctx, block)
	if err == nil {
		k.history.found(ctx, block)
	}
	return err
}

func (k keepingHistory) PutMany(ctx context.Context, many []blocks.Block) error {
	if err := k.Blockstore.PutMany(ctx, many); err != nil {
		return err
	}
	for _, block := range many {
		k.history.found(ctx, block)
	}
	return nil
}

// Get takes in the blocks that were stored by stock Kubo, or by another program.
func (k keepingHistory) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	block, err := k.Blockstore.Get(ctx, c)
	if err == nil {
		k.history.found(ctx, block)
	}
	return block, err
}

// DeleteBlock is called by GC for a block that nothing needs, or by `block rm`.
func (k keepingHistory) DeleteBlock(ctx context.Context, c cid.Cid) error {
	err := k.Blockstore.DeleteBlock(ctx, c)
	if err == nil {
		k.history.setParent(ctx, c, false)
		k.history.notLost(c)
	}
	return err
}
