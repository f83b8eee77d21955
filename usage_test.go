package flatfs_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/memory"
)

func TestUsageByListingIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, elsewhere := t.Context(), memory.New()
		store := must(flatfs.NewStore(ctx, elsewhere.Reopen(), flatfs.Options{Create: true}))
		here, empty := store.Backend(), must(store.Usage(ctx)).Bytes
		write := func(b backend.Backend, paths ...string) error {
			return b.Write(ctx, []backend.Write{{Paths: paths, Data: []byte("x")}}, backend.NoSync)
		}
		after := func(what string, stepErr error, bytes int64, exact bool) {
			t.Helper()
			if got, err := store.Usage(ctx); stepErr != nil || err != nil || got != (backend.Usage{Bytes: empty + bytes, Exact: exact}) {
				t.Errorf("after %s: got %+v, %v, %v; want %d bytes, exact %t", what, got, stepErr, err, empty+bytes, exact)
			}
		}
		after("a write here", write(here, "ab/1", "ab/2", "ab/3", "ab/.hidden", ".hidden/file"), 3, true)
		after("a remove here", here.Remove(ctx, []string{"ab/1"}, backend.NoSync), 2, true)
		after("an expiry that kept its file", errorOf(here.Expire(ctx, "ab/2", time.Time{})), 2, false)
		after("an expiry here", errorOf(here.Expire(ctx, "ab/2", time.Now().Add(time.Hour))), 1, true)
		after("a write elsewhere", write(elsewhere, "ab/4"), 1, false)
		time.Sleep(10 * time.Minute)
		after("ten minutes", nil, 2, true)

		var many []string
		for i := range 10_000 {
			many = append(many, fmt.Sprint("cd/", i))
		}
		after("growing large", write(here, many...), 10_002, true)
		after("a write to a large store", write(here, "ab/5"), 10_002, false)
		time.Sleep(10 * time.Minute)
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		if _, err := store.Usage(cancelled); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled count: %v", err)
		}
		after("ten more minutes", nil, 10_003, true)

		if err := errors.Join(store.Close(), errorOf(store.Usage(ctx))); !errors.Is(err, flatfs.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	})
}
