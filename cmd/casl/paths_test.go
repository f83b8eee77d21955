package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestPathsThroughAShardedDirectory(t *testing.T) {
	c, source := newCLI(t), storetest.Tree{T: t, Dir: t.TempDir()}
	source.Write("big/a b/note", "found")
	for i := range 1100 { // too many for one block
		source.Write(fmt.Sprintf("big/%0220d", i), "")
	}
	root := c.ok("add", source.Dir)
	// Without shards there would be three directories and two files.
	if listed := c.ok("ls"); !strings.Contains(listed, root) || strings.Count(listed, "\n") < 100 {
		t.Fatalf("ls: %s", listed)
	}

	for _, reference := range []string{
		root + "/big/a b/note", "/ipfs/" + root + "/big/a b/note", "ipfs://" + root + "/big/a%20b/note/",
	} {
		if got := c.ok("cat", reference); got != "found" {
			t.Errorf("%s: %q", reference, got)
		}
	}
	c.exits(exitNo, root+"/big/absent: file does not exist", "cat", "/ipfs/"+root+"/big/absent/note")
	c.exits(exitFailure, "its parent is a file", "cat", root+"/big/a b/note/more")
	c.exits(exitFailure, "is a folder", "cat", root+"/big")

	out := storetest.Tree{T: t, Dir: t.TempDir()}
	c.exits(exitNo, "does not exist", "extract", "-o", filepath.Join(out.Dir, "absent"), root+"/absent")
	c.ok("extract", "-o", filepath.Join(out.Dir, "big"), "/ipfs/"+root+"/big")
	if got := out.Files(); !maps.Equal(got, source.Files()) {
		t.Errorf("extracted %d files, which differ from those added", len(got))
	}
}
