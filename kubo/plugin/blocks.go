package plugin

import (
	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core/node"
	"github.com/ipfs/kubo/core/node/helpers"
	"github.com/ipfs/kubo/repo"
	"github.com/ipfs/kubo/thirdparty/verifbs"
	"github.com/libp2p/go-libp2p/core/host"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs/blockstore"
)

type baseBlocksParams struct {
	fx.In
	Lifecycle fx.Lifecycle
	Context   helpers.MetricsCtx
	Config    *config.Config
	Repo      repo.Repo
	Provider  node.DHTProvider
	History   *history
	// Host is missing in a node that is offline.
	Host host.Host `optional:"true"`
}

// baseBlocks takes the place of Kubo's lowest block store. It has the same
// layers, but [blockstore.Cached] for the caches, and three more of ours.
func baseBlocks(p baseBlocksParams) (node.BaseBlocks, error) {
	settings, caches := p.Config.Datastore, boxo.DefaultCacheOpts()
	caches.HasTwoQueueCacheSize = int(settings.BlockKeyCacheSize.WithDefault(config.DefaultBlockKeyCacheSize))
	if p.Host != nil { // filling the filter takes a listing, and only peers ask for many absent blocks
		caches.HasBloomFilterSize = settings.BloomFilterSize
	} else {
		caches.HasBloomFilterSize = 0
	}
	writeThrough, store := settings.WriteThrough.WithDefault(config.DefaultWriteThrough), storeOf(p.Repo)
	if store == nil {
		kubos := node.BaseBlockstoreCtor(caches, settings.HashOnRead, writeThrough, provideStrategyName(p.Config))
		return kubos(p.Context, p.Repo, p.Provider, p.Lifecycle)
	}
	opts := []boxo.Option{boxo.WriteThrough(writeThrough)}
	if provideStrategy(p.Config)&config.ProvideStrategyAll != 0 {
		opts = append(opts, boxo.Provider(p.Provider))
	}
	reported := newReporting(boxo.NewBlockstore(p.Repo.Datastore(), opts...), store)
	cached, err := blockstore.Cached(helpers.LifecycleCtx(p.Context, p.Lifecycle), reported, caches)
	if err != nil {
		return nil, err
	}
	blocks := boxo.NewIdStore(&verifbs.VerifBS{Blockstore: &skippingRepeats{keepingHistory{cached, p.History}, &p.History.deletes}})
	if settings.HashOnRead {
		return &boxo.ValidatingBlockstore{Blockstore: blocks}, nil
	}
	return blocks, nil
}

func provideStrategy(cfg *config.Config) config.ProvideStrategy {
	return config.MustParseProvideStrategy(provideStrategyName(cfg))
}

func provideStrategyName(cfg *config.Config) string {
	return cfg.Provide.Strategy.WithDefault(config.DefaultProvideStrategy)
}
