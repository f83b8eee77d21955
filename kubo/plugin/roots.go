package plugin

import (
	"context"
	"fmt"

	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/filestore"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-datastore"
	cmds "github.com/ipfs/go-ipfs-cmds"
	kubocmds "github.com/ipfs/kubo/commands"
	"github.com/ipfs/kubo/core/node"
	"github.com/ipfs/kubo/repo"
	"github.com/ipfs/kubo/repo/fsrepo"
	"go.uber.org/fx"
)

// A record that names a root must not become durable before the blocks below it.
// Kubo means to see to that for pins, but gives the pinner a Sync method whose
// signature the pinner does not look for. For IPNS and `files chroot` it does not try.

// ipnsRecords is where the node keeps the names that it has published.
var ipnsRecords = datastore.NewKey("/ipns")

// flushBlocks costs nothing if they are durable already, as they are after `ipfs add`.
func flushBlocks(ctx context.Context, ds datastore.Datastore) error {
	for _, prefix := range []datastore.Key{boxo.BlockPrefix, filestore.FilestorePrefix} {
		if err := ds.Sync(ctx, prefix); err != nil {
			return fmt.Errorf("nothing was recorded, as the blocks could not be flushed: %w", err)
		}
	}
	return nil
}

// repoWith is a repo whose datastore has a wrapper.
type repoWith struct {
	repo.Repo
	datastore repo.Datastore
}

func (r repoWith) Datastore() repo.Datastore { return r.datastore }

func wrapRepo(lifecycle fx.Lifecycle, r repo.Repo) repo.Repo {
	return repoWith{r, blocksFirst{r.Datastore(), newHistory(lifecycle, r)}}
}

// historyOf takes the result of [wrapRepo].
func historyOf(r repo.Repo) *history { return r.Datastore().(blocksFirst).history }

// blocksFirst is a datastore that flushes the blocks before it takes an IPNS
// record, and saves the [history] before it takes an MFS root.
type blocksFirst struct {
	repo.Datastore
	history *history
}

func (d blocksFirst) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if key == node.FilesRootDatastoreKey { // Kubo has flushed the blocks
		d.history.saveOrLog()
	} else if ipnsRecords.IsAncestorOf(key) {
		if err := flushBlocks(ctx, d.Datastore); err != nil {
			return err
		}
	}
	return d.Datastore.Put(ctx, key, value)
}

// CollectGarbage is one of the two optional methods that Kubo looks for.
func (d blocksFirst) CollectGarbage(ctx context.Context) error {
	if collector, ok := d.Datastore.(datastore.GCDatastore); ok {
		return collector.CollectGarbage(ctx)
	}
	return nil
}

// DiskUsage is the other.
func (d blocksFirst) DiskUsage(ctx context.Context) (uint64, error) {
	return datastore.DiskUsage(ctx, d.Datastore)
}

// flushBeforeChroot wraps `files chroot`, which opens the repo without a node.
// While the repo is open here, the command gets this same one.
func flushBeforeChroot(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		r, err := fsrepo.Open(env.(*kubocmds.Context).ConfigRoot)
		if err != nil {
			return run(req, res, env) // which has its own words for that
		}
		defer func() { _ = r.Close() }()
		// The command resets MFS to the empty directory even if that block is damaged
		// or absent, and the node then does not start.
		if confirmed, _ := req.Options["confirm"].(bool); confirmed {
			if err := boxo.NewBlockstore(r.Datastore(), boxo.WriteThrough(true)).Put(req.Context, unixfs.EmptyDirNode()); err != nil {
				log.Errorf("cannot store the empty directory: %v", err)
			}
		}
		if err := flushBlocks(req.Context, r.Datastore()); err != nil {
			return err
		}
		return run(req, res, env)
	}
}
