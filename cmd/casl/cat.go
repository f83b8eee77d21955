package main

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) catCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "cat CID[/path]",
		Short: "Print a UnixFS file, verified",
		Long: `Print a UnixFS file, verified. At a missing or damaged block it stops and exits 1;
` + "`casl extract`" + ` recovers the rest.`,
		Example: `  casl cat "$ROOT/docs/index.html"
  casl --store ~/.ipfs cat "$CID" -o video.mp4`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return a.withResolved(command.Context(), args[0], func(store *flatfs.Store, file cid.Cid) error {
				return a.writeOutput(output, func(w io.Writer) error { return dag.Cat(command.Context(), store, file, w) })
			})
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write to this file instead of stdout")
	return command
}

// withResolved runs use on what CID[/path] names, in the store opened for reading.
func (a *app) withResolved(ctx context.Context, reference string, use func(*flatfs.Store, cid.Cid) error) error {
	root, path, err := flatfs.ParseReference(reference)
	if err != nil {
		return err
	}
	return a.withStore(ctx, toRead, func(store *flatfs.Store) error {
		c, err := dag.Resolve(ctx, store, root, path)
		if errors.Is(err, fs.ErrNotExist) {
			a.warn("%v", err)
			return errNo
		} else if err != nil {
			return err
		}
		return use(store, c)
	})
}
