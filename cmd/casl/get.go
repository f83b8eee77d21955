package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

func (a *app) getCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "get CID",
		Short: "Print a block, verified",
		Long: `Print a block. It is verified first, so no byte of a damaged one comes out.
Several CIDs, or a list on stdin, give their blocks one after another.`,
		Example:           `  casl get bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq -o hello.txt`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			cids, err := a.cids(args)
			if err != nil {
				return err
			}
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) error {
				return a.writeOutput(output, func(w io.Writer) error {
					for _, c := range cids {
						blob, err := store.Open(command.Context(), c)
						if err != nil {
							return links.Wrap(c, err)
						}
						_, err = io.Copy(w, blob)
						if err := errors.Join(err, blob.Close()); err != nil {
							return err
						}
					}
					return nil
				})
			})
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write to this file instead of stdout")
	return command
}
