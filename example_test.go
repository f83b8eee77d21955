package flatfs_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/caslfs/flatfs"
)

func ExampleOpenStore() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "blocks")
	defer func() { _ = os.RemoveAll(dir) }()

	store, err := flatfs.OpenStore(ctx, dir, flatfs.Options{Create: true})
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	c, err := store.Put(ctx, []byte("hello"))
	if err != nil {
		log.Panic(err)
	}
	data, err := store.Get(ctx, c)
	fmt.Println(c, string(data), err)
	// Output: bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq hello <nil>
}

func ExampleCreateOrOpen() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "blocks")
	defer func() { _ = os.RemoveAll(dir) }()

	ds, err := flatfs.CreateOrOpen(dir, flatfs.IPFS_DEF_SHARD, false)
	if err != nil {
		log.Panic(err)
	}
	defer ds.Close()
	c, _ := flatfs.ParseCID("ipfs://bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq")
	fmt.Println(ds.Put(ctx, flatfs.Key(c), []byte("hello")))
	fmt.Println(ds.Put(ctx, flatfs.Key(c), []byte("jello")))
	// Output:
	// <nil>
	// data does not match its hash: bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq
}

func ExampleLayout_PathOfString() {
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		path, _ := flatfs.Layout{Format: format}.PathOfString("bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4")
		fmt.Println(path)
	}
	// Output:
	// 3B/CIQK33ROR62ULHE3Z4D5PV4NCGB36QFH6YHVPJKKDEMUQAOJUJ7K3BY.data
	// nq/bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4
}
