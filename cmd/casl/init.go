package main

import (
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
)

func (a *app) initCommand() *cobra.Command {
	var flags layoutFlags
	command := &cobra.Command{
		Use:   "init",
		Short: "Create an empty store",
		Long: `Create an empty store. A store that is there already is left as it is, and must
have the layout asked for. A plain CASL tree gets a marker, so that it opens
without a look at every name.`,
		Example: `  casl init
  casl --store blocks init --layout flatfs --shard next-to-last/3`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			opts := toAdd
			if changed := command.Flags().Changed; changed("layout") || changed("shard") || changed("ext") {
				if opts.Layout, err = flags.layout(); err != nil {
					return err
				}
			}
			return a.withStore(command.Context(), opts, func(store *flatfs.Store) error {
				if err := store.Mark(command.Context()); err != nil {
					return err
				}
				verb := "found"
				if store.Created() {
					verb = "created"
				}
				a.warn("%s a store (%s) at %s", verb, store.Layout(), store.Backend().Location(""))
				return nil
			})
		},
	}
	flags.register(command, "layout", string(flatfs.CASL))
	return command
}
