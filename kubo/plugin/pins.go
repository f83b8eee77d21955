package plugin

import (
	"context"
	"fmt"

	"github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/filestore"
	pin "github.com/ipfs/boxo/pinning/pinner"
	"github.com/ipfs/go-datastore"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core/node"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx"
)

// pinRecords is where Boxo's pinner keeps its pins. It writes a pin there first,
// and derives its indexes from that.
var pinRecords = datastore.NewKey("/pins/pin")

// durablePinner is Kubo's own pinner, on a datastore that flushes the blocks
// before it takes a pin. Kubo means to do that, but gives the pinner a Sync
// method whose signature the pinner does not look for. Wrapping the pinner would
// not do: it fetches the blocks and records the pin in one call.
func durablePinner(
	lifecycle fx.Lifecycle, cfg *config.Config, blocks blockstore.Blockstore, dag ipld.DAGService, r repo.Repo, provider node.DHTProvider,
) (pin.Pinner, error) {
	return node.Pinning(provideStrategy(cfg))(lifecycle, blocks, dag, pinnerRepo{r}, provider)
}

func provideStrategy(cfg *config.Config) string {
	return cfg.Provide.Strategy.WithDefault(config.DefaultProvideStrategy)
}

type pinnerRepo struct{ repo.Repo }

func (r pinnerRepo) Datastore() repo.Datastore { return blocksFirst{r.Repo.Datastore()} }

type blocksFirst struct{ repo.Datastore }

// Put costs no flush if the blocks are durable already, as they are after `ipfs add`.
func (d blocksFirst) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if pinRecords.IsAncestorOf(key) {
		for _, prefix := range []datastore.Key{blockstore.BlockPrefix, filestore.FilestorePrefix} {
			if err := d.Sync(ctx, prefix); err != nil {
				return fmt.Errorf("not pinned, as the blocks could not be flushed: %w", err)
			}
		}
	}
	return d.Datastore.Put(ctx, key, value)
}
