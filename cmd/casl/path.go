package main

import (
	"errors"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

func (a *app) pathCommand() *cobra.Command {
	var flags layoutFlags
	command := &cobra.Command{
		Use:   "path CID...",
		Short: "Print where blocks live",
		Long: `Print where blocks live, one path a line: the file in the store or, for an absent
block, where it would go. With --layout, print the relative path in that layout;
no store is needed.`,
		Example: `  casl path --layout flatfs bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4
  casl --store ~/.ipfs path QmUNLLsPACCz1vLxQVkXqqLX5R1X345qqfHbsf67hvA3Nn`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			changed := command.Flags().Changed
			if !changed("layout") && (changed("shard") || changed("ext")) {
				return errors.New("--shard and --ext go with --layout; a store has its own")
			}
			cids, err := a.cids(args)
			if err != nil {
				return err
			}
			if changed("layout") {
				layout, err := flags.layout()
				if err != nil {
					return err
				}
				return a.printPaths(cids, layout.Path)
			}
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) error {
				return a.printPaths(cids, func(c cid.Cid) (string, error) {
					path, err := store.Path(command.Context(), c)
					return store.Backend().Location(path), err
				})
			})
		},
	}
	flags.register(command, "layout", "")
	return a.reporting(command)
}

func (a *app) printPaths(cids []cid.Cid, pathOf func(cid.Cid) (string, error)) error {
	for _, c := range cids {
		path, err := pathOf(c)
		if err != nil {
			return links.Wrap(c, err)
		}
		if err := a.result(struct {
			CID  string `json:"cid"`
			Path string `json:"path"`
		}{c.String(), path}, printable(path)); err != nil {
			return err
		}
	}
	return nil
}
