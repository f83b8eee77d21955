package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) extractCommand() *cobra.Command {
	var (
		output string
		force  bool
	)
	command := &cobra.Command{
		Use:   "extract -o PATH CID[/path]",
		Short: "Write a UnixFS file or folder to disk, verified",
		Long: `Write a UnixFS file or folder to PATH, verified. Nothing is written outside PATH,
and nothing that is there is replaced without --force.

If blocks are missing or damaged, it recovers what it can, names the rest and
exits 1. A file with gaps is kept as NAME.partial, with zeros in the gaps.`,
		Example: `  casl extract -o photos "$ROOT"
  casl --store ~/.ipfs extract -o report.pdf "$ROOT/2024/report.pdf"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if output == "" || output == "-" {
				return errors.New("give the path to write with -o; `casl cat` prints a file")
			}
			return a.withResolved(command.Context(), args[0], func(store *flatfs.Store, root cid.Cid) error {
				bar := a.startProgress("extract", 0, inBytes)
				defer bar.done()
				var taken, refused int
				err := dag.Extract(command.Context(), store, root, output, dag.ExtractOptions{
					Overwrite: force,
					Progress:  bar.add,
					Problem: func(path string, err error) {
						a.warn("%s: %v", printable(path), err)
						if _, inDAG := errors.AsType[*dag.BlockError](err); errors.Is(err, fs.ErrExist) {
							taken++
						} else if !inDAG && !errors.Is(err, dag.ErrUnsafeName) {
							refused++
						}
					},
				})
				switch {
				case !errors.Is(err, dag.ErrIncomplete) || refused > 0:
					return err
				case taken > 0:
					return fmt.Errorf("%w; --force replaces the files that exist", err)
				}
				a.warn("%v", err)
				return errNo
			})
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the file or folder to write")
	command.Flags().BoolVarP(&force, "force", "f", false, "replace files and symbolic links that are in the way")
	return command
}
