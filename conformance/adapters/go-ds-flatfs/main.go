// Command go-ds-flatfs is a conformance adapter over the libraries that Kubo
// stores blocks with: Boxo's blockstore on the real go-ds-flatfs.
package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	stock "github.com/ipfs/go-ds-flatfs"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/vectors"
)

type (
	request  = conformance.Request
	response = conformance.Response
)

const shardPrefix = stock.PREFIX + "v1/"

func main() {
	if err := conformance.Serve(context.Background(), os.Stdin, os.Stdout, answer); err != nil {
		log.Fatal(err)
	}
}

func answer(ctx context.Context, r request) response {
	switch {
	case r.Op == conformance.OpHello:
		return response{Name: "go-ds-flatfs", Profiles: []vectors.Profile{vectors.FlatFS}}
	case r.Op == conformance.OpShard && r.Name != nil:
		shard, err := stock.ParseShardFunc(shardPrefix + r.Shard)
		if err != nil {
			return conformance.Refuse(vectors.InvalidShard, err)
		}
		return response{Folder: shard.Func()(*r.Name)}
	case r.Op == conformance.OpSharding && r.Text != nil:
		shard, err := stock.ParseShardFunc(*r.Text)
		if err != nil {
			return conformance.Refuse(vectors.BadMarker, err)
		}
		return response{Shard: strings.TrimPrefix(shard.String(), shardPrefix)}
	case r.Layout.Format != "flatfs":
		return response{Error: conformance.Unsupported, Message: "only the FlatFS layout"}
	case r.Op == conformance.OpPath:
		return path(ctx, r)
	}
	var result response
	if err := withBlockstore(r, func(store blockstore.Blockstore) (err error) {
		result, err = use(ctx, store, r)
		return err
	}); err != nil {
		return conformance.Refuse(conformance.Failed, err)
	}
	return result
}

func withBlockstore(r request, use func(blockstore.Blockstore) error) error {
	shard, err := stock.ParseShardFunc(shardPrefix + r.Layout.Shard)
	if err != nil {
		return err
	}
	store, err := stock.CreateOrOpen(r.Dir, shard, false)
	if err != nil {
		return err
	}
	return errors.Join(use(blockstore.NewBlockstore(store, blockstore.NoPrefix(), blockstore.WriteThrough(true))), store.Close())
}

func put(ctx context.Context, store blockstore.Blockstore, c cid.Cid, data []byte) error {
	block, err := blocks.NewBlockWithCid(data, c)
	if err != nil {
		return err
	}
	return store.Put(ctx, block)
}

// path stores a block in a scratch folder, since the library tells no paths.
func path(ctx context.Context, r request) response {
	c, err := parse(r)
	if err != nil {
		return conformance.Refuse(vectors.InvalidCID, err)
	}
	if r.Dir, err = os.MkdirTemp("", "go-ds-flatfs-"); err != nil {
		return conformance.Refuse(conformance.Failed, err)
	}
	defer func() { _ = os.RemoveAll(r.Dir) }()
	err = withBlockstore(r, func(store blockstore.Blockstore) error { return put(ctx, store, c, nil) })
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return conformance.Refuse(vectors.NameTooLong, err)
	}
	files, _ := filepath.Glob(filepath.Join(r.Dir, "*", "*"))
	if err != nil || len(files) != 1 {
		return conformance.Refuse(conformance.Failed, errors.Join(err, fmt.Errorf("%d files were written", len(files))))
	}
	return response{Path: filepath.ToSlash(files[0][len(r.Dir)+1:])}
}

func parse(r request) (cid.Cid, error) {
	if r.CID != nil {
		return cid.Decode(*r.CID)
	}
	binary, err := hex.DecodeString(r.Bytes)
	if err != nil {
		return cid.Undef, err
	}
	return cid.Cast(binary)
}

// use serves write, read and list. A request has the fields of only one.
func use(ctx context.Context, store blockstore.Blockstore, r request) (result response, err error) {
	for _, block := range r.Blocks {
		if err := put(ctx, store, cid.MustParse(block.CID), block.Data); err != nil {
			return result, err
		}
	}
	for _, text := range r.CIDs {
		var data []byte
		if block, err := store.Get(ctx, cid.MustParse(text)); err == nil {
			data = append([]byte{}, block.RawData()...)
		} else if !ipld.IsNotFound(err) {
			return result, err
		}
		result.Data = append(result.Data, data)
	}
	if r.Op == conformance.OpList {
		cids, err := store.AllKeysChan(ctx)
		if err != nil {
			return result, err
		}
		for c := range cids {
			result.CIDs = append(result.CIDs, c.String())
		}
	}
	return result, nil
}
