package main

import (
	"context"
	"errors"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/parallel"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rm CID...",
		Short: "Delete blocks",
		Long: `Delete blocks, under every codec. Nothing is deleted if any CID is invalid. A
block that is already absent is named on stderr, and is no failure.

In a Kubo repo the node must be stopped, and its pins are not consulted.`,
		Example: `  casl rm bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq
  casl rm < unwanted.txt`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			cids, err := a.cids(args)
			if err != nil {
				return err
			}
			place, err := a.location()
			if err != nil {
				return err
			}
			lock, err := place.LockRepo()
			if err != nil {
				return err
			}
			defer func() { _ = lock.Close() }()
			return a.withStore(command.Context(), toChange, func(store *flatfs.Store) error {
				return a.remove(command.Context(), store, cids)
			})
		},
	}
}

func (a *app) remove(ctx context.Context, store *flatfs.Store, cids []cid.Cid) error {
	return parallel.Each(len(cids), store.Backend().Traits().Workers(), func(i int) error {
		if _, err := store.Size(ctx, cids[i]); errors.Is(err, flatfs.ErrNotFound) {
			a.warn("%v", links.Wrap(cids[i], err))
		}
		return store.Delete(ctx, cids[i])
	})
}
