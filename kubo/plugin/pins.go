package plugin

import (
	"context"

	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/ipld/merkledag"
	pin "github.com/ipfs/boxo/pinning/pinner"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core/node"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx"
)

// Where Boxo's pinner keeps its state.
var (
	pinState   = datastore.NewKey("/pins")
	pinRecords = pinState.ChildString("pin")
	pinIndexes = pinState.ChildString("index")
)

// atomicPinner is Kubo's pinner with calls that take effect whole or not at all.
//
// To pin a CID again, Boxo removes the old pin, fetches the DAG and then adds the
// new pin. One damaged block, a timeout or a crash in between loses the pin, and
// the next GC loses the DAG. So the fetch comes first here, and a call's writes
// are held back and made in one batch, after a flush of the blocks.
type atomicPinner struct {
	pin.Pinner
	datastore    pinDatastore
	dag          ipld.DAGService
	fetchOptions []merkledag.WalkOption
}

func newAtomicPinner(
	lifecycle fx.Lifecycle, cfg *config.Config, blocks boxo.Blockstore, dag ipld.DAGService, r repo.Repo, provider node.DHTProvider,
) (_ pin.Pinner, err error) {
	p := &atomicPinner{datastore: pinDatastore{r.Datastore()}, dag: dag}
	if provideStrategy(cfg)&config.ProvideStrategyPinned != 0 {
		p.fetchOptions = append(p.fetchOptions, merkledag.WithProvider(provider))
	}
	p.Pinner, err = node.Pinning(provideStrategyName(cfg))(lifecycle, blocks, dag, repoWith{r, p.datastore}, provider)
	return p, err
}

func (p *atomicPinner) Pin(ctx context.Context, root ipld.Node, recursive bool, name string) error {
	if err := p.dag.Add(ctx, root); err != nil {
		return err
	}
	if !recursive {
		return p.PinWithMode(ctx, root.Cid(), pin.Direct, name)
	}
	if err := merkledag.FetchGraph(ctx, root.Cid(), p.dag, p.fetchOptions...); err != nil {
		return err
	}
	return p.PinWithMode(ctx, root.Cid(), pin.Recursive, name)
}

func (p *atomicPinner) PinWithMode(ctx context.Context, c cid.Cid, mode pin.Mode, name string) error {
	return p.atomically(ctx, func(ctx context.Context) error { return p.Pinner.PinWithMode(ctx, c, mode, name) })
}

func (p *atomicPinner) Update(ctx context.Context, from, to cid.Cid, unpin bool) error {
	return p.atomically(ctx, func(ctx context.Context) error { return p.Pinner.Update(ctx, from, to, unpin) })
}

func (p *atomicPinner) Unpin(ctx context.Context, c cid.Cid, recursive bool) error {
	return p.atomically(ctx, func(ctx context.Context) error { return p.Pinner.Unpin(ctx, c, recursive) })
}

type heldChangesKey struct{}

func (p *atomicPinner) atomically(ctx context.Context, call func(context.Context) error) error {
	ctx = context.WithValue(ctx, heldChangesKey{}, changeSet{})
	if err := call(ctx); err != nil {
		return err
	}
	return p.datastore.commitHeld(ctx) // nothing is left, unless a later Boxo stops syncing
}

// pinDatastore holds back the pins and indexes that a call writes until the
// pinner syncs them. It does that at the end of the call, still under its lock.
type pinDatastore struct{ repo.Datastore }

func heldChanges(ctx context.Context, key datastore.Key) changeSet {
	if !pinRecords.IsAncestorOf(key) && !pinIndexes.IsAncestorOf(key) {
		return nil
	}
	held, _ := ctx.Value(heldChangesKey{}).(changeSet)
	return held
}

func (d pinDatastore) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if held := heldChanges(ctx, key); held != nil {
		held[key] = change{value: value}
		return nil
	}
	return d.Datastore.Put(ctx, key, value)
}

func (d pinDatastore) Delete(ctx context.Context, key datastore.Key) error {
	if held := heldChanges(ctx, key); held != nil {
		held[key] = change{deletes: true}
		return nil
	}
	return d.Datastore.Delete(ctx, key)
}

func (d pinDatastore) Sync(ctx context.Context, prefix datastore.Key) error {
	if prefix == pinState {
		if err := d.commitHeld(ctx); err != nil {
			return err
		}
	}
	return d.Datastore.Sync(ctx, prefix)
}

func (d pinDatastore) commitHeld(ctx context.Context) error {
	held, _ := ctx.Value(heldChangesKey{}).(changeSet)
	if len(held) == 0 {
		return nil
	}
	defer clear(held)
	if held.addsAny() { // unpinning has to work when the blocks' disk has failed
		if err := flushBlocks(ctx, d.Datastore); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return held.commit(ctx, d.Datastore)
}
