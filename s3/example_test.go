package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/s3"
)

func ExampleOpen() {
	ctx := context.Background()
	bucket, err := s3.Open(ctx, "s3://my-bucket/blocks", s3.Config{})
	if err != nil {
		log.Fatal(err)
	}
	store, err := flatfs.NewStore(ctx, bucket, flatfs.Options{Create: true})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	fmt.Println(store.Put(ctx, []byte("hello")))
}
