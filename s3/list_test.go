package s3_test

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

// However directories are grouped into requests, each entry is listed once, and no
// neighbour of the prefix shows.
func TestListingMatchesTheObjects(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20"} {
		if option := flag.Lookup(name); option.Value.String() == option.DefValue {
			must(t, flag.Set(name, value))
		}
	}
	server := s3test.Start(t)
	rapid.Check(t, func(r *rapid.T) {
		url := server.URL()
		server.Put(url+"-neighbour/ab/x", "x")
		want := map[string]backend.EntryType{}
		skipped := rapid.StringMatching(`a[a-f]`).Draw(r, "skipped")
		for _, path := range rapid.SliceOfN(rapid.StringMatching(`a[a-fé]?[a-b]?(-file|/x[+ é]\d|/sub/[xy])`), 10, 60).Draw(r, "paths") {
			server.Put(url+"/"+path, "x")
			parts := strings.Split(path, "/")
			for depth := range min(len(parts), 2) {
				kind := backend.TypeDir
				if depth == len(parts)-1 {
					kind = backend.TypeFile
				}
				if depth == 0 || parts[0] != skipped {
					want[strings.Join(parts[:depth+1], "/")] = kind
				}
			}
		}
		got, entries := map[string]backend.EntryType{}, 0
		for page, err := range open(t, url, s3.Config{}).List(t.Context(), backend.ListOptions{Dirs: func(name string) bool { return name != skipped }}) {
			if err != nil || !page.Complete {
				r.Fatalf("folder %q: complete is %v, %v", page.Dir, page.Complete, err)
			}
			for _, entry := range page.Entries {
				got[page.Path(entry)] = entry.Type
				entries++
			}
		}
		if !maps.Equal(got, want) || entries != len(want) {
			r.Fatalf("listed %d entries %q, want %q", entries, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	})
}
