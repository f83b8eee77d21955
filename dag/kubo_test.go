package dag

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func sampleTree() tree {
	files := tree{
		".hidden": "h", "empty": "", "void/": "", "link": "-> ../nowhere", "sub/": "", "sub/naïve name": "n",
		"sub/large": string(noise(1, 700_000)), "plain/": "", "sharded/": "",
	}
	// 1,024 names of 220 bytes and their CIDs are exactly the most that a plain directory holds.
	for i := range 1024 {
		files[fmt.Sprintf("plain/%0220d", i)] = ""
		files[fmt.Sprintf("sharded/%0*d", 221-min(i, 1), i)] = ""
	}
	return files
}

func TestTreesAgreeWithKubo(t *testing.T) {
	ctx, kubo, files := t.Context(), kubotest.Init(t, kubotest.Stock(t)), sampleTree()
	source := files.write(t)
	want := cid.MustParse(kubo.Run("add", "-Q", "-r", "--hidden", "--cid-version=1", source))
	theirCAR := kubo.Pipe(nil, "dag", "export", want.String())

	inBothLayouts(t, func(t *testing.T, f fixture) {
		if got := must(Add(ctx, f.Store, source, AddOptions{})); got != want {
			t.Fatalf("root %s, want %s", got, want)
		}
		for name, kind := range map[string]kind{"plain": kindDir, "sharded": kindShard} {
			if n := must(loadNode(ctx, f.Store, must(Resolve(ctx, f.Store, want, name)))); n.kind != kind {
				t.Errorf("%s is of kind %d, so the threshold goes untested", name, n.kind)
			}
		}
		if got := must(Resolve(ctx, f.Store, want, fmt.Sprintf("sharded/%0220d", 77))); got != rawCID(nil) {
			t.Errorf("an entry of the sharded folder is %s", got)
		}
		var ours bytes.Buffer
		check(Export(ctx, f.Store, []cid.Cid{want}, &ours))
		if !bytes.Equal(ours.Bytes(), theirCAR) {
			t.Error("the CAR differs from Kubo's")
		}
	})

	t.Run("whole store into Kubo", func(t *testing.T) {
		f, other := newFixture(t), kubotest.Init(t, kubotest.Stock(t))
		must(f.importCAR(theirCAR))
		var all bytes.Buffer
		check(ExportAll(ctx, f.Store, &all))
		other.Pipe(all.Bytes(), "dag", "import")
		other.Run("pin", "add", want.String()) // offline, so it needs every block
	})

	t.Run("rescue from a broken repo", func(t *testing.T) {
		old := cid.MustParse(kubo.Run("add", "-Q", "-r", "--trickle", "--chunker=size-1000", filepath.Join(source, "sub")))
		check(os.RemoveAll(filepath.Join(kubo.Path, "datastore")))
		check(os.Remove(filepath.Join(kubo.Path, "config")))
		f := openFixture(t, kubo.Blocks(), flatfs.FlatFS)
		roots := must(Roots(ctx, f.Store, RootsOptions{}))
		for root, content := range map[cid.Cid]tree{want: files, cid.NewCidV1(cid.DagProtobuf, old.Hash()): readTree(filepath.Join(source, "sub"))} {
			if !slices.ContainsFunc(roots, func(r Root) bool { return r.CID == root && r.Type == "folder" }) {
				t.Errorf("%s is not among %v", root, roots)
			}
			out := t.TempDir()
			check(Extract(ctx, f.Store, root, out, ExtractOptions{}))
			if !maps.Equal(readTree(out), content) {
				t.Errorf("%s came back changed", root)
			}
		}
		if _, err := Collect(ctx, f.Store, []cid.Cid{want}, CollectOptions{}); err == nil || !strings.Contains(err.Error(), "ipfs repo gc") {
			t.Errorf("gc in a Kubo repo: %v", err)
		}
	})
}

func TestFilesAgreeWithKubo(t *testing.T) {
	kubo, f := kubotest.Init(t, kubotest.Stock(t)), newFixture(t)
	for chunker, contents := range map[string][][]byte{
		// Each side of a full node, and of a full second level.
		"size-1":             {nil, {1}, noise(1, 174), noise(1, 175), make([]byte, 174*174), make([]byte, 174*174+1)},
		"buzhash":            {nil, noise(2, 2<<20)},
		"rabin":              {nil, noise(3, 2<<20)},
		"rabin-64-4096-9000": {noise(4, 1<<20)},
	} {
		args := []string{"add", "-q", "--only-hash", "--cid-version=1", "--chunker=" + chunker}
		var ours []string
		for i, content := range contents {
			name := fmt.Sprint(i)
			args = append(args, filepath.Join(tree{name: string(content)}.write(t), name))
			ours = append(ours, f.file(content, chunker).String())
		}
		if theirs := strings.Fields(kubo.Run(args...)); !slices.Equal(ours, theirs) {
			t.Errorf("%s: %v, want %v", chunker, ours, theirs)
		}
	}
}
