package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		output     string
		rootsFiles []string
	)
	command := &cobra.Command{
		Use:   "export -o CAR [ROOT...]",
		Short: "Write DAGs, or the whole store, as a CAR",
		Long: `Write all that the roots reach as a CARv1, verified, or with no roots the whole
store. If a block is missing or damaged it exits 1, and the file is not written.`,
		Example: `  casl export -o photos.car "$ROOT"
  casl export -o - | casl --store /mnt/backup import`,
		RunE: func(command *cobra.Command, args []string) error {
			if output == "" {
				return errors.New("give the file to write with -o, or -o - for stdout")
			}
			roots, err := a.listedRoots(args, rootsFiles)
			if err != nil {
				return err
			}
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) error {
				bar := a.startProgress("export", 0, inBytes)
				defer bar.done()
				return a.writeOutput(output, func(w io.Writer) error {
					if len(roots) == 0 {
						return dag.ExportAll(command.Context(), store, io.MultiWriter(w, bar))
					}
					return dag.Export(command.Context(), store, roots, io.MultiWriter(w, bar))
				})
			})
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the file to write, or - for stdout")
	command.Flags().StringArrayVar(&rootsFiles, "roots", nil, rootsFlagHelp)
	return command
}
