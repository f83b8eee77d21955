package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-cid"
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

const rootsFlagHelp = "a `FILE` of roots, one a line, or - for stdin"

// listedRoots joins the roots in the arguments to those in the files of --roots.
// An empty file is an error: it is what a failed command leaves.
func (a *app) listedRoots(args, files []string) (roots []cid.Cid, err error) {
	for _, arg := range args {
		if arg == "-" {
			files = append(files, arg)
			continue
		}
		root, err := flatfs.ParseCID(arg)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	for _, file := range files {
		input, err := a.openInput(file)
		if err != nil {
			return nil, err
		}
		listed, err := readCIDs(input, inputName(file))
		_ = input.Close()
		if err != nil {
			return nil, err
		} else if len(listed) == 0 {
			return nil, fmt.Errorf("%s lists no roots", inputName(file))
		}
		roots = append(roots, listed...)
	}
	return roots, nil
}

func inputName(file string) string {
	if file == "-" {
		return "stdin"
	}
	return file
}
