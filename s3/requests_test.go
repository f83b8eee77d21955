package s3_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

// TestRequestsAreAsDocumented counts real requests, and finds each row in the manual.
func TestRequestsAreAsDocumented(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	var names []string
	rows := map[string]string{}
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		url := server.URL()
		store := newStore(t, url, format, s3.Config{})
		ds := store.Datastore()
		raw, err := store.Put(ctx, []byte("raw"))
		must(t, err)
		node, err := store.Put(ctx, []byte("node"), flatfs.WithCodec(cid.DagProtobuf))
		must(t, err)
		missing, err := raw.Prefix().Sum([]byte("missing"))
		must(t, err)
		layout := store.Layout()
		path, err := layout.Path(missing)
		must(t, err)
		key, err := layout.Key(path)
		must(t, err)
		proxy.Take()
		count := func(name string, err error) {
			t.Helper()
			must(t, err)
			if rows[name] == "" {
				names = append(names, name)
			}
			rows[name] += " " + proxy.Take() + " |"
		}
		newStore(t, url, format, s3.Config{})
		count("Open a store", nil)
		count("Get by CID", errorOf(store.Get(ctx, node)))
		count("Has or size by CID", errorOf(store.Has(ctx, node)))
		count("Get under another codec than it was put with", errorOf(store.Get(ctx, cid.NewCidV1(cid.Raw, node.Hash()))))
		if _, err := store.Get(ctx, missing); !errors.Is(err, flatfs.ErrNotFound) {
			t.Errorf("a missing block: %v", err)
		}
		count("Get or Has of a missing block", nil)
		count("Put by CID", errorOf(store.Put(ctx, []byte("new"))))
		count("Put by datastore key, as Kubo does", ds.Put(ctx, key, []byte("missing")))
		count("Get by datastore key, of a block put that way", errorOf(ds.Get(ctx, key)))
		count("Delete", store.Delete(ctx, raw))
		batch := store.NewBatch()
		for i := range 100 {
			must(t, errorOf(batch.Put(ctx, fmt.Append(nil, i))))
		}
		count("A batch of 100 puts by CID", batch.Commit(ctx))
	}
	manual, err := os.ReadFile("../docs/s3.md")
	must(t, err)
	for _, name := range names {
		if row := "| " + name + " |" + rows[name]; !strings.Contains(string(manual), row) {
			t.Errorf("docs/s3.md lacks %s", row)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// listAll returns the first error of a whole listing.
func listAll(ctx context.Context, b backend.Backend) error {
	for _, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestShardsAreListedTogether(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	b := open(t, server.URL(), s3.Config{})
	store, err := flatfs.NewStore(t.Context(), b, flatfs.Options{Create: true})
	must(t, err)
	marker, err := b.Stat(t.Context(), flatfs.CASLFile)
	must(t, err)
	var paths []string
	for _, first := range "ab" {
		for _, second := range "abcdefgh" {
			paths = append(paths, string(first)+string(second)+"/x")
		}
	}
	must(t, write(t.Context(), b, "xy", append(paths, "a-root-file", "abc/x")...))
	proxy.Take()
	for _, want := range []string{"4 LIST", ""} { // the second count is remembered
		usage, err := store.Usage(t.Context())
		if got := proxy.Take(); err != nil || got != want || usage.Bytes != marker.Size+2*18 || usage.Exact != (want != "") {
			t.Errorf("counted %v, %v with %q, want %q", usage, err, got, want)
		}
	}
}
