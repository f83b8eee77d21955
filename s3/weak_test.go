package s3_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
	"github.com/caslfs/flatfs/s3"
)

func TestOtherBytesNeverReplaceABlock(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	c, first, second := storetest.Collision()
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		url := server.URL()
		store := newStore(t, url, format, s3.Config{})
		path, err := store.Path(ctx, c)
		must(t, err)
		wantRefused := func(what string, err error) {
			t.Helper()
			if data, _ := store.Get(ctx, c); !errors.Is(err, flatfs.ErrCollision) || string(data) != first {
				t.Errorf("%s, %s: %v, and the block is %q", format, what, err, data)
			}
		}
		proxy.Inject(func(r *http.Request) s3test.Fault {
			if r.Method == http.MethodPut { // another machine wins, after this one has looked
				server.Put(url+"/"+path, first)
			}
			return nil
		})
		wantRefused("a race", store.PutBlock(ctx, c, []byte(second)))
		proxy.Inject(nil)
		wantRefused("by key", store.Datastore().Put(ctx, flatfs.Key(c), []byte(second)))
		wantRefused("another codec", store.PutBlock(ctx, cid.NewCidV1(cid.DagCBOR, c.Hash()), []byte(second)))

		server.Put(url+"/"+path, "damaged")
		must(t, store.PutBlock(ctx, c, []byte(first)))
		must(t, errorOf(store.Get(ctx, c)))
	}
}
