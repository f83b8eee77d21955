package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) rootsCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "roots",
		Short: "List the blocks that nothing links to, with type and size",
		Long: `List the blocks that nothing links to, with type and size, the largest first. This
finds files again after their pins are lost. It reads the whole store, and
recognises dag-pb and dag-cbor from the bytes where a name has no codec.`,
		Example: `  casl --store ~/.ipfs roots | head`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) error {
				var verdict error
				bar := a.startProgress("roots", 0, inBlocks)
				roots, err := dag.Roots(command.Context(), store, dag.RootsOptions{
					Progress: bar.add,
					Problem: func(err error) {
						a.warn("%v; whatever it links to may be listed as a root", err)
						if errors.Is(err, flatfs.ErrCorrupt) {
							verdict = errNo
						}
					},
				})
				bar.done()
				if err != nil {
					return err
				}
				for _, root := range roots {
					if err := a.result(struct {
						CID  string `json:"cid"`
						Type string `json:"type"`
						Size int64  `json:"size"`
					}{root.CID.String(), root.Type, root.Size}, fmt.Sprintf("%s\t%s\t%d", root.CID, root.Type, root.Size)); err != nil {
						return err
					}
				}
				return verdict
			})
		},
	})
}
