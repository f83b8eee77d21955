package blockstore_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ipfs/boxo/blockservice"
	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/blockstore"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "blocks")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	store, err := flatfs.OpenStore(ctx, dir, flatfs.Options{Create: true})
	check(err)
	defer store.Close()
	cached, err := blockstore.Cached(ctx, blockstore.New(store), boxo.DefaultCacheOpts())
	check(err)

	block := blocks.NewBlock([]byte("hello")) // a CIDv0, and so dag-pb
	check(blockservice.New(cached, nil, blockservice.WriteThrough(true)).AddBlock(ctx, block))
	fmt.Println(store.Path(ctx, block.Cid()))
	// Output: ye/bafybeibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq <nil>
}
