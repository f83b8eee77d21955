package plugin

import (
	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core/node"
	"github.com/ipfs/kubo/core/node/helpers"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs/blockstore"
)

// guardBlocks puts a [blockstore.Guard] over Kubo's block store. Its way past the
// caches is the same stack, built again without them.
func guardBlocks(
	cached node.BaseBlocks, cfg *config.Config, ctx helpers.MetricsCtx, r repo.Repo, provider node.DHTProvider, lifecycle fx.Lifecycle,
) (node.BaseBlocks, error) {
	if ourSpec(cfg.Datastore.Spec) == nil {
		return cached, nil
	}
	const writeThrough = true // the guard has already looked
	direct, err := node.BaseBlockstoreCtor(boxo.CacheOpts{}, cfg.Datastore.HashOnRead, writeThrough, provideStrategy(cfg))(ctx, r, provider, lifecycle)
	if err != nil {
		return nil, err
	}
	return blockstore.NewGuard(cached, direct), nil
}
