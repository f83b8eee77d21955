package s3_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

func TestBatchOutlivesACancelledCall(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	store := newStore(t, server.URL(), flatfs.CASL, s3.Config{})
	batch := store.NewBatch()
	var cids []cid.Cid
	for _, size := range []int64{10, 2 << 20} {
		c, err := batch.PutReader(t.Context(), noise(1, size))
		must(t, err)
		cids = append(cids, c)
	}

	ctx, cancel := context.WithCancel(t.Context())
	proxy.Inject(func(*http.Request) s3test.Fault { cancel(); return s3test.Stall })
	if err := batch.Commit(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("a Commit that is cancelled in an upload: %v", err)
	}
	proxy.Inject(nil)
	if _, err := batch.Put(ctx, make([]byte, 17<<20)); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled Put: %v", err)
	}

	must(t, batch.Commit(t.Context()))
	for _, c := range cids {
		must(t, errorOf(store.Get(t.Context(), c)))
	}
}
