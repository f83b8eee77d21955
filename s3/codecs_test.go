package s3_test

import (
	"fmt"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
	"github.com/caslfs/flatfs/s3"
)

func TestManyCodecsAddFewRequests(t *testing.T) {
	const count = 40
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	blockCID := func(i int) cid.Cid { return storetest.CID(0x300000+uint64(i), storetest.Block(i)) }
	for name, fill := range map[string]func(url string, store *flatfs.Store){
		"by puts": func(_ string, store *flatfs.Store) {
			for i := range count {
				must(t, store.PutBlock(ctx, blockCID(i), []byte(storetest.Block(i))))
			}
		},
		"with a record for each, and repaired": func(url string, store *flatfs.Store) {
			for i := range count {
				path, err := store.Layout().Path(blockCID(i))
				must(t, err)
				server.Put(url+"/"+path, storetest.Block(i))
				server.Put(fmt.Sprint(url, "/.codecs/", i+1), fmt.Sprint(blockCID(i).Type()))
			}
			must(t, errorOf(fsck.Repair(ctx, open(t, url, s3.Config{}), fsck.RepairOptions{})))
		},
	} {
		url := server.URL()
		fill(url, newStore(t, url, flatfs.CASL, s3.Config{}))
		store := newStore(t, url, flatfs.CASL, s3.Config{})
		for i := range count {
			must(t, errorOf(store.Datastore().Get(ctx, flatfs.Key(blockCID(i)))))
		}
		proxy.Take()
		must(t, errorOf(store.Has(ctx, storetest.CID(cid.Raw, "missing"))))
		if got := proxy.Take(); got != "9 GET" {
			t.Errorf("filled %s: a miss takes %s", name, got)
		}
	}
}
