package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multicodec"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/parallel"
)

// putGroup is how many files share one flush.
const putGroup = 512

func (a *app) putCommand() *cobra.Command {
	var codec, hash string
	command := &cobra.Command{
		Use:   "put FILE...|-",
		Short: "Store files, each as one block, and print their CIDs",
		Long: `Store files of any size, each as one block, and print their CIDs, one a line.
A CID is printed once its block is durable. A missing store is created.`,
		Example: `  casl put photo.jpg notes.txt
  echo -n hello | casl put --hash blake3 -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			opts, err := putOptions(codec, hash)
			if err != nil {
				return err
			}
			total, err := sizeOfInputs(files)
			if err != nil {
				return err
			}
			return a.withStore(command.Context(), toAdd, func(store *flatfs.Store) error {
				bar := a.startProgress("put", total, inBytes)
				defer bar.done()
				for group := range slices.Chunk(files, putGroup) {
					if err := a.putFiles(command.Context(), store, group, opts, bar); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	command.Flags().StringVar(&codec, "codec", "raw", "the codec in the CID, by name or number; the bytes are not parsed")
	command.Flags().StringVar(&hash, "hash", "sha2-256", "the hash function, such as sha2-256 or blake3; weak ones are refused")
	completeFrom(command, "codec", "raw", "dag-cbor", "dag-json", "dag-pb")
	completeFrom(command, "hash", "sha2-256", "blake3")
	return a.reporting(command)
}

func putOptions(codecName, hashName string) ([]flatfs.PutOption, error) {
	var codec, hash multicodec.Code
	err := codec.Set(strings.NewReplacer("drisl", "dag-cbor").Replace(strings.ToLower(codecName)))
	if err != nil || codec.Tag() == "multihash" {
		return nil, fmt.Errorf("--codec %.40q: want a multicodec name such as raw or dag-cbor, or its number", codecName)
	}
	err = hash.Set(strings.NewReplacer("sha256", "sha2-256", "sha-256", "sha2-256").Replace(strings.ToLower(hashName)))
	_, hashErr := block.NewHasher(uint64(hash)) // before a store is made
	if err != nil || hashErr != nil && !errors.Is(hashErr, flatfs.ErrWeakHash) {
		return nil, fmt.Errorf("--hash %.40q: want a hash function that can be computed here, such as sha2-256 or blake3", hashName)
	}
	if hashErr != nil {
		return nil, fmt.Errorf("--hash %s: %w: it could give different files one CID; use sha2-256 or blake3", hash, flatfs.ErrWeakHash)
	}
	return []flatfs.PutOption{flatfs.WithCodec(uint64(codec)), flatfs.WithHash(uint64(hash))}, nil
}

// putFiles prints the CIDs up to the first file that fails, so line N is always file N.
func (a *app) putFiles(ctx context.Context, store *flatfs.Store, files []string, opts []flatfs.PutOption, bar progress) error {
	batch := store.NewBatch()
	defer batch.Discard()
	cids := make([]cid.Cid, len(files))
	failure := parallel.Each(len(files), store.Backend().Traits().Workers(), func(i int) error {
		input, err := a.openInput(files[i])
		if err != nil {
			return err
		}
		defer func() { _ = input.Close() }()
		cids[i], err = batch.PutReader(ctx, io.TeeReader(input, bar), opts...)
		return err
	})
	if err := batch.Commit(ctx); err != nil {
		return err
	}
	for i, c := range cids {
		if !c.Defined() {
			break
		}
		if err := a.result(struct {
			CID  string `json:"cid"`
			File string `json:"file"`
		}{c.String(), files[i]}, c.String()); err != nil {
			return err
		}
	}
	return errors.Join(failure, a.stdout.Flush())
}
