package dag

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
)

func TestResolveFollowsNames(t *testing.T) {
	f := newFixture(t)
	root := f.add(tree{"a/b/c": "deep", "a/c": "middle", "c": "top", "cc": "longer", "naïve name": "spaced"})
	for path, want := range map[string]string{
		"c": "top", "cc": "longer", "a/c": "middle", "a/b/c": "deep", "/a//b/./c/": "deep", "naïve name": "spaced",
	} {
		if got, err := f.cat(root, path); got != want || err != nil {
			t.Errorf("%s: %q, %v; want %q", path, got, err, want)
		}
	}
	if got := must(Resolve(t.Context(), f.Store, root, "")); got != root {
		t.Errorf("the empty path leads to %s", got)
	}
}

func TestResolveSaysWhereAndWhyItStops(t *testing.T) {
	f := newFixture(t)
	chunked, lost := f.file([]byte("aabb"), "size-2"), f.dir(named("x", f.raw("x")))
	root := f.dir(named("dir", f.dir(named("file", f.raw("text")))), named("chunked", chunked),
		named("link", f.symlink("dir")), named("lost", lost), named("cbor", f.list()))
	f.lose(lost)
	for _, test := range []struct {
		path, message string
		is            error
	}{
		{"absent/x", "/absent: ", fs.ErrNotExist},
		{"dir/absent", "/dir/absent: ", fs.ErrNotExist},
		{"DIR", "/DIR: ", fs.ErrNotExist},
		{"di", "/di: ", fs.ErrNotExist},
		{"dir/..", "/dir/..: ", fs.ErrNotExist},
		{"dir/file/x/y", "/dir/file/x: its parent is a file", nil},
		{"chunked/x", "/chunked/x: its parent is a file", nil},
		{"link/file", `/link/file: its parent is a symbolic link to "dir"`, nil},
		{"lost/x", "/lost/x: " + lost.String() + " is not in the store", flatfs.ErrNotFound},
		{"cbor/0", "/cbor/0: ", ErrNotUnixFS},
	} {
		c, err := Resolve(t.Context(), f.Store, root, test.path)
		if err == nil || c.Defined() || !strings.HasPrefix(err.Error(), root.String()+test.message) || test.is != nil && !errors.Is(err, test.is) {
			t.Errorf("%s: %s, %v", test.path, c, err)
		}
	}
}
