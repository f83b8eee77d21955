package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
)

func (a *app) lsCommand() *cobra.Command {
	var long bool
	command := &cobra.Command{
		Use:   "ls",
		Short: "List the CIDs in the store",
		Long: `List the CIDs in the store, in no order. FlatFS keeps no codecs, so its blocks are
listed as raw CIDs. A CASL block is listed under each codec that it was put with.`,
		Example: `  casl ls -l
  casl --store ~/.ipfs ls | wc -l`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withStore(command.Context(), toRead, func(store *flatfs.Store) error {
				if long || a.json {
					return printEach(store.Files(command.Context()), a.printFile)
				}
				return printEach(store.All(command.Context()), func(c cid.Cid) error { return a.result(nil, c.String()) })
			})
		},
	}
	command.Flags().BoolVarP(&long, "long", "l", false, "add each block's size and path")
	return a.reporting(command)
}

func printEach[T any](listing iter.Seq2[T, error], printOne func(T) error) error {
	for item, err := range listing {
		if err == nil {
			err = printOne(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printFile(file flatfs.BlockInfo) error {
	name := file.CID.String()
	return a.result(struct {
		CID      string    `json:"cid"`
		Size     int64     `json:"size"`
		Path     string    `json:"path"`
		Modified time.Time `json:"modified"`
	}{name, file.Size, file.Path, file.ModTime.UTC()}, fmt.Sprintf("%s\t%d\t%s", name, file.Size, file.Path))
}
