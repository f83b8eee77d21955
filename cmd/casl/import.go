package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) importCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "import CAR...|-",
		Short: "Store the blocks of CAR files, verified, and print their roots",
		Long: `Store the blocks of CARv1 or CARv2 files, verified, and print their roots once
they are durable. With no file it reads stdin. A missing store is created.

A CAR that is cut short or damaged is an error that gives the position. The blocks
before it are kept.`,
		Example: `  casl import backup.car
  ipfs dag export "$ROOT" | casl import`,
		RunE: func(command *cobra.Command, files []string) error {
			if len(files) == 0 && a.typing {
				return errors.New("give a CAR file, or one on stdin")
			} else if len(files) == 0 {
				files = []string{"-"}
			}
			if _, err := sizeOfInputs(files); err != nil {
				return err
			}
			for _, file := range files {
				if err := a.importFile(command.Context(), file); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

func (a *app) importFile(ctx context.Context, file string) error {
	input, err := a.openInput(file)
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	name := inputName(file)
	total, _ := sizeOfInputs([]string{file})
	bar := a.startProgress("import", total, inBytes)
	defer bar.done()
	car, err := dag.NewCARReader(io.TeeReader(input, bar)) // before a store is made for it
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var imported dag.Imported
	err = a.withStore(ctx, toAdd, func(store *flatfs.Store) error {
		if imported, err = dag.Import(ctx, store, car); err != nil && imported.Blocks > 0 {
			return fmt.Errorf("%s: %w\nwhole blocks stored from it: %d", name, err, imported.Blocks)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	bar.done()
	return a.printImported(name, imported)
}

func (a *app) printImported(name string, imported dag.Imported) error {
	if imported.Unverified > 0 {
		a.warn("%s: blocks stored unverified, as their hash is too short or cannot be computed here: %d", name, imported.Unverified)
	}
	if imported.Missing > 0 {
		a.warn("%s: the CAR is partial, or was cut short; blocks that its roots need and the store lacks: %d", name, imported.Missing)
	}
	for _, root := range imported.Placeholders {
		a.warn("%s: its root %.80s keeps no block, so the blocks that nothing in it links to are printed instead", name, root)
	}
	roots := make([]string, len(imported.Roots))
	for i, root := range imported.Roots {
		roots[i] = root.String()
	}
	if len(roots) == 0 && !a.json {
		a.warn("%s names no roots, but `casl roots` finds them; blocks stored: %d", name, imported.Blocks)
		return nil
	}
	return a.resultNow(struct {
		File       string   `json:"file"`
		Roots      []string `json:"roots"`
		Blocks     int64    `json:"blocks"`
		Bytes      int64    `json:"bytes"`
		Unverified int64    `json:"unverified"`
		Missing    int64    `json:"missing"`
	}{name, roots, imported.Blocks, imported.Bytes, imported.Unverified, imported.Missing}, strings.Join(roots, "\n"))
}
