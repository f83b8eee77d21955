package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/owner"
)

// openStores has each *flatfs.Store that Kubo has opened, by its location. Kubo
// wraps a datastore several times, and offers no way back to it.
var openStores sync.Map

func noteStore(location string, store *flatfs.Store) { openStores.Store(location, store) }

// storeOf returns nil for a repo whose blocks are not in caslfs.
func storeOf(r repo.Repo) *flatfs.Store {
	cfg, err := r.Config()
	if err != nil {
		return nil
	}
	found, _ := openStores.Load(locationOf(cfg, r))
	store, _ := found.(*flatfs.Store)
	return store
}

func locationOf(cfg *config.Config, r repo.Repo) string {
	path, _ := ourSpec(cfg.Datastore.Spec)["path"].(string)
	place, err := (&settings{path: path}).locate(r.Path())
	if path == "" || err != nil {
		return ""
	}
	return place.Blocks
}

// claimStore keeps `casl gc` out of the node's store, under whatever path it is named.
func claimStore(lifecycle fx.Lifecycle, cfg *config.Config, r repo.Repo) error {
	store := storeOf(r)
	if store == nil {
		return nil
	}
	lifecycle.Append(fx.StopHook(func() { openStores.CompareAndDelete(locationOf(cfg, r), store) }))
	ctx := context.Background()
	failure := owner.ClaimForKubo(ctx, store.Backend(), r.Path())
	if failure == nil {
		return nil
	}
	// A node on a full disk has to start, or it could not collect garbage. Without a
	// claim the store is still safe, unless it says that it is casl's own.
	log.Warnw("could not record that the block store is this repo's", "error", failure)
	if record, err := owner.Read(ctx, store.Backend()); err == nil && record.Kind == owner.Casl {
		if err := owner.Forget(ctx, store.Backend()); err != nil && !errors.Is(err, flatfs.ErrReadOnly) {
			return fmt.Errorf("cannot keep `casl gc` away from this repo's blocks: %w", err)
		}
	}
	return nil
}
