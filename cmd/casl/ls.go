package main

import (
	"fmt"
	"time"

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
				if !long && !a.json {
					for c, err := range store.All(command.Context()) {
						if err == nil {
							err = a.result(nil, c.String())
						}
						if err != nil {
							return err
						}
					}
					return nil
				}
				for file, err := range store.Files(command.Context()) {
					if err == nil {
						err = a.printFile(file)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	command.Flags().BoolVarP(&long, "long", "l", false, "add each block's size and path")
	return a.reporting(command)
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
