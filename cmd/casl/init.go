package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
)

// layoutFlags are the flags that describe a layout.
type layoutFlags struct{ format, shard, extension string }

func (f *layoutFlags) register(command *cobra.Command, formatFlag, defaultFormat string) {
	command.Flags().StringVar(&f.format, formatFlag, defaultFormat, "casl or flatfs")
	command.Flags().StringVar(&f.shard, "shard", flatfs.IPFS_DEF_SHARD.Short(), "prefix/N, suffix/N or next-to-last/N")
	command.Flags().StringVar(&f.extension, "ext", "", "an extension for every CASL file, such as .data")
	completeFrom(command, formatFlag, string(flatfs.CASL), string(flatfs.FlatFS))
	completeFrom(command, "shard", "next-to-last/2", "next-to-last/3")
}

func (f *layoutFlags) layout() (flatfs.Layout, error) {
	shard, err := flatfs.ParseShard(f.shard)
	if err != nil {
		return flatfs.Layout{}, err
	}
	layout := flatfs.Layout{Format: flatfs.Format(strings.ToLower(strings.TrimSpace(f.format))), Shard: shard}
	if f.extension != "" {
		layout.Extension = "." + strings.TrimPrefix(f.extension, ".")
	}
	return layout.Normalize()
}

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
