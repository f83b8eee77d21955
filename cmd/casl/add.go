package main

import (
	"context"
	"io/fs"
	"os"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
)

func (a *app) addCommand() *cobra.Command {
	var chunker string
	command := &cobra.Command{
		Use:   "add PATH...|-",
		Short: "Store a file or folder as UnixFS, and print its root",
		Long: `Store a file or folder as UnixFS, hidden files included, and print its root once
it is durable. The root is that of ` + "`ipfs add -r --hidden --cid-version=1`" + `.
Symbolic links are stored, not followed. A missing store is created.

With a content-defined chunker (buzhash or rabin), an edited copy of a large file
shares most of its blocks with the original.`,
		Example: `  casl add photos
  casl add --chunker buzhash disk.img`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			opts := dag.AddOptions{
				Chunker:      strings.ToLower(strings.TrimSpace(chunker)),
				SkippedStore: func(path string) { a.warn("left out %s, which is the store itself", path) },
			}
			if err := dag.CheckChunker(opts.Chunker); err != nil {
				return err
			}
			if err := a.checkAdded(paths); err != nil {
				return err
			}
			return a.withStore(command.Context(), toAdd, func(store *flatfs.Store) error {
				for _, path := range paths {
					if err := a.add(command.Context(), store, path, opts); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	command.Flags().StringVar(&chunker, "chunker", "size-262144", "size-BYTES, buzhash, rabin, rabin-AVG or rabin-MIN-AVG-MAX")
	completeFrom(command, "chunker", "size-262144", "size-1048576", "buzhash", "rabin")
	return a.reporting(command)
}

// checkAdded checks the paths before a store is made for them.
func (a *app) checkAdded(paths []string) error {
	if err := checkStdinOnce(paths); err != nil {
		return err
	}
	for _, path := range paths {
		if path == "-" {
			continue
		}
		if info, err := os.Lstat(path); err != nil {
			return err
		} else if info.Mode().Type() == fs.ModeSymlink {
			a.warn("%s is a symbolic link: the link is stored, not what it points to", path)
		}
	}
	return nil
}

func (a *app) add(ctx context.Context, store *flatfs.Store, path string, opts dag.AddOptions) (err error) {
	var total int64
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && path != "-" {
		total = info.Size()
	}
	bar := a.startProgress("add", total, inBytes)
	opts.Progress = bar.add
	var root cid.Cid
	if path == "-" {
		root, err = dag.AddReader(ctx, store, a.stdin(), opts)
	} else {
		root, err = dag.Add(ctx, store, path, opts)
	}
	bar.done()
	if err != nil {
		return err
	}
	return a.resultNow(struct {
		CID  string `json:"cid"`
		Path string `json:"path"`
	}{root.String(), path}, root.String())
}
