package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/admin"
	"github.com/caslfs/flatfs/internal/location"
	"github.com/caslfs/flatfs/internal/owner"
)

func (a *app) initCommand() *cobra.Command {
	var (
		flags layoutFlags
		adopt bool
		claim string
	)
	command := &cobra.Command{
		Use:   "init",
		Short: "Create an empty store",
		Long: `Create an empty store. A store that is there already is left as it is, and must
have the layout asked for. A plain CASL tree gets a marker, so that it opens
without a look at every name.

"gc --delete" works only in a store that casl made, or that --adopt has made casl's
own. Adopt no store in which a Kubo node or another program keeps blocks. In a
Kubo repo, init records that the store is that repo's.`,
		Example: `  casl init
  casl --store blocks init --layout flatfs --shard next-to-last/3
  casl --store /srv/blocks init --adopt`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			opts := toAdd
			if changed := command.Flags().Changed; changed("layout") || changed("shard") || changed("ext") {
				if opts.Layout, err = flags.layout(); err != nil {
					return err
				}
			}
			if adopt || claim != "" {
				if err := location.RefuseRepo(a.store); err != nil {
					return err
				}
			}
			place, err := location.Parse(a.store)
			if err != nil {
				return err
			}
			ctx := command.Context()
			if claim != "" { // with no store opened, so that one that needs repair can be released
				release := func(b backend.Backend) error { return dag.ReleaseClaim(ctx, b, claim) }
				if err := admin.WithBackend(ctx, place, flatfs.Options{Exclusive: true}, release); err != nil {
					return err
				}
			}
			return a.withStore(ctx, opts, func(store *flatfs.Store) error { return a.initStore(ctx, place, store, adopt) })
		},
	}
	flags.register(command, "layout", string(flatfs.CASL))
	command.Flags().BoolVar(&adopt, "adopt", false, `make the store casl's own, so that "gc --delete" may delete from it`)
	command.Flags().StringVar(&claim, "release-claim", "", "remove the claim of the Kubo repo at `PATH`, which no longer uses the store")
	return command
}

func (a *app) initStore(ctx context.Context, place location.Location, store *flatfs.Store, adopt bool) (err error) {
	verb := "found"
	switch {
	case adopt:
		verb, err = "adopted", dag.Adopt(ctx, store)
	case place.Repo != nil: // stock Kubo makes no claim of its own
		err = owner.ClaimForKubo(ctx, store.Backend(), place.Repo.Root)
	}
	if err != nil {
		return err
	}
	if err := store.Mark(ctx); err != nil {
		return err
	}
	if store.Created() {
		verb = "created"
	}
	a.warn("%s a store (%s) at %s", verb, store.Layout(), store.Backend().Location(""))
	return nil
}
