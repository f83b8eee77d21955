package dag

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// longNames is a directory of empty files that is extra bytes past the largest plain
// one, which has 1,024 names of 220 bytes and their CIDs of 36.
func longNames(extra int) tree {
	files := tree{strings.Repeat("x", 220+extra): ""}
	for i := range 1023 {
		files[fmt.Sprintf("%0220d", i)] = ""
	}
	return files
}

// shardedTree has different content under each name, and a subdirectory and a link.
func shardedTree() tree {
	files := tree{"sub/": "", "sub/inner": "inner", "link": "-> sub", "FF": "named like a bucket"}
	for i := range 1100 {
		files[fmt.Sprintf("%0220d", i)] = fmt.Sprint(i)
	}
	return files
}

func (f fixture) add(files tree) cid.Cid {
	return must(Add(f.t.Context(), f.Store, files.write(f.t), AddOptions{}))
}

func (f fixture) cat(root cid.Cid, path string) (string, error) {
	c, err := Resolve(f.t.Context(), f.Store, root, path)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = Cat(f.t.Context(), f.Store, c, &out)
	return out.String(), err
}

// The roots are what Kubo prints for `ipfs add -Q -r --hidden --cid-version=1`.
func TestADirectoryIsShardedAsKuboShardsIt(t *testing.T) {
	f := newFixture(t)
	for extra, want := range []struct {
		kind kind
		root string
	}{
		{kindDir, "bafybeiccoqc26pqqxeqlte2xd7e7ekaoars3xmu6ygr2qfnowq636mpeji"},
		{kindShard, "bafybeicaabi664kfmylps2ve3stniefti7e6lfnhponcse2rji6lsc2b34"},
	} {
		root := f.add(longNames(extra))
		if got := must(loadNode(t.Context(), f.Store, root)).kind; got != want.kind || root.String() != want.root {
			t.Errorf("%d bytes over the limit: %s of kind %d, want %v", extra, root, got, want)
		}
	}
}

func TestAShardedDirectoryIsReadBack(t *testing.T) {
	files := shardedTree()
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root := f.add(files)
		for path, want := range files {
			if path == "sub/" || path == "link" {
				continue
			}
			if got, err := f.cat(root, path); got != want || err != nil {
				t.Fatalf("%s: %q, %v; want %q", path, got, err, want)
			}
		}
		for _, name := range []string{"absent", "00", "FFFF"} {
			if _, err := f.cat(root, name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if _, err := f.cat(root, ""); err == nil || !strings.Contains(err.Error(), "is a folder") {
			t.Errorf("cat of the directory: %v", err)
		}
		if roots := must(Roots(t.Context(), f.Store, RootsOptions{})); len(roots) != 1 || roots[0].CID != root || roots[0].Type != "folder" {
			t.Errorf("roots: %v", roots)
		}
		out := t.TempDir()
		check(Extract(t.Context(), f.Store, root, out, ExtractOptions{}))
		if got := readTree(out); !maps.Equal(got, files) {
			t.Errorf("extracted %d entries that differ from the %d that were added", len(got), len(files))
		}
	})
}

func TestALostShardLosesOnlyItsOwnEntries(t *testing.T) {
	f, files := newFixture(t), longNames(1)
	root := f.add(files)
	entries := must(loadNode(t.Context(), f.Store, root)).entries
	shard := entries[slices.IndexFunc(entries, func(e entry) bool { return e.isShard })].cid
	inShard := t.TempDir()
	check(Extract(t.Context(), f.Store, shard, inShard, ExtractOptions{}))
	lost := readTree(inShard)
	if len(lost) < 2 {
		t.Fatalf("a shard of %d entries", len(lost))
	}
	f.lose(shard)

	for name := range lost {
		// The name may well exist, so the answer must not be that it does not.
		if _, err := f.cat(root, name); !errors.Is(err, flatfs.ErrNotFound) || !strings.Contains(err.Error(), shard.String()) {
			t.Errorf("a name in the lost shard: %v", err)
		}
		delete(files, name)
	}
	out := t.TempDir()
	problems, err := f.extract(root, out, false)
	if !errors.Is(err, ErrIncomplete) || len(problems) != 1 || !errors.Is(problems[0], flatfs.ErrNotFound) || !maps.Equal(readTree(out), files) {
		t.Errorf("%v: %v; extracted %d of the %d other entries", err, problems, len(readTree(out)), len(files))
	}
}
