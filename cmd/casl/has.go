package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

func (a *app) hasCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "has CID...",
		Short: "Exit with 0 if every block is there, and 1 if not",
		Long: `Exit with 0 if every block is there, and 1 if not. The absent ones are named on
stderr. Blocks are not hashed; "casl verify" does that.`,
		Example: `  casl has bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq
  ipfs pin ls | casl --store backup has`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			cids, err := a.cids(args)
			if err != nil {
				return err
			}
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) (answer error) {
				for _, c := range cids {
					_, err := store.Size(command.Context(), c)
					if errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) {
						a.warn("%v", links.Wrap(c, err))
						answer = errNo
					} else if err != nil {
						return err
					}
					if a.json {
						_ = a.result(struct {
							CID     string `json:"cid"`
							Present bool   `json:"present"`
						}{c.String(), err == nil}, "")
					}
				}
				return answer
			})
		},
	})
}
