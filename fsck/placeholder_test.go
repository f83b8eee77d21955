package fsck

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/lost"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// testFile is a store with a UnixFS file of three nodes, each the parent of the next.
type testFile struct {
	storetest.Tree
	rootCID, innerCID cid.Cid
	// These are the nodes' paths.
	root, inner, leaf string
}

func newFile(t *testing.T, layout flatfs.Layout) testFile {
	const data = "the data of the file"
	f := storetest.New(t, t.TempDir(), layout, 0)
	nodes := []*merkledag.ProtoNode{merkledag.NodeWithData(unixfs.FilePBData([]byte(data), uint64(len(data))))}
	for i := range 2 {
		file := unixfs.NewFSNode(unixfs.TFile)
		file.AddBlockSize(uint64(len(data)))
		encoded, err := file.GetBytes()
		must(t, err)
		nodes = append(nodes, merkledag.NodeWithData(encoded))
		must(t, nodes[i+1].AddNodeLink("", nodes[i]))
	}
	for _, node := range nodes {
		f.Write(f.Path(node.Cid()), string(node.RawData()))
	}
	leaf, inner, root := nodes[0].Cid(), nodes[1].Cid(), nodes[2].Cid()
	return testFile{f, root, inner, f.Path(root), f.Path(inner), f.Path(leaf)}
}

func (f testFile) open() *flatfs.Store {
	store, err := flatfs.OpenStore(f.T.Context(), f.Dir, flatfs.Options{ReadOnly: true})
	must(f.T, err)
	f.T.Cleanup(func() { _ = store.Close() })
	return store
}

func TestALostInnerNodeLeavesAPlaceholderUntilItIsDropped(t *testing.T) {
	for _, layout := range []flatfs.Layout{flatFS, casl} {
		f := newFile(t, layout)
		f.Write(f.inner, "flipped")
		kubo := layout.Format == flatfs.CASL // any FlatFS store is taken for Kubo's
		for range 2 {
			wantRepair(f.Tree, RepairOptions{Kubo: kubo}, map[Action]int64{Held: 1})
		}
		placeholder := f.Files()[f.inner]
		if _, err := merkledag.DecodeProtobuf([]byte(placeholder)); placeholder != lost.Placeholder || err == nil {
			t.Fatalf("Kubo's GC would not stop at %q", placeholder)
		}
		if _, found := verify(f.Tree); found[f.inner] != Corrupt {
			t.Errorf("got %v", found)
		}
		wantRepair(f.Tree, RepairOptions{Kubo: kubo, Drop: true}, map[Action]int64{Quarantined: 1})
		wantSound(f.Tree, 2)
		wantRepair(f.Tree, RepairOptions{Kubo: kubo}, nil)
	}
}

func TestOnlyInnerNodesOfKubosStoresLeavePlaceholders(t *testing.T) {
	leaf, own := newFile(t, flatFS), newFile(t, casl)
	leaf.Write(leaf.leaf, "flipped")
	own.Write(own.inner, "flipped")
	for _, f := range []testFile{leaf, own} {
		wantRepair(f.Tree, RepairOptions{}, map[Action]int64{Quarantined: 1})
		wantSound(f.Tree, 2)
	}
}

func TestANodeLostUnderASecondLayoutsNameLeavesAPlaceholder(t *testing.T) {
	f := newFile(t, flatFS)
	f.Remove(f.inner)
	f.Write(storetest.New(t, f.Dir, oddCASL, 0).Path(f.innerCID), "flipped")
	wantRepair(f.Tree, RepairOptions{}, map[Action]int64{SetAside: 1, Held: 1})
	if got := f.Files()[f.inner]; got != lost.Placeholder {
		t.Errorf("got %q", got)
	}
}

func TestADamagedSpareCopyOfAHealthyBlockIsNoLoss(t *testing.T) {
	f := newFile(t, flatFS)
	f.Write(storetest.New(t, f.Dir, oddCASL, 0).Path(f.innerCID), "flipped")
	if outcome, err := tryRepair(f.Tree, RepairOptions{}); err != nil || !outcome.Mended() || f.Files()[LostFile] != "" {
		t.Errorf("got %v, %v", outcome.Actions, err)
	}
	wantSound(f.Tree, 3)
}

func TestRepairRestoresFromACARAndFromAStore(t *testing.T) {
	backup := newFile(t, casl)
	var car bytes.Buffer
	must(t, dag.Export(t.Context(), backup.open(), []cid.Cid{backup.rootCID}, &car))
	for name, source := range map[string]func() Source{
		"store": func() Source { return FromStore(backup.open()) },
		"CAR": func() Source {
			source, err := FromCAR(bytes.NewReader(car.Bytes()))
			must(t, err)
			return source
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t, flatFS)
			f.Write(f.inner, "flipped")
			wantRepair(f.Tree, RepairOptions{}, map[Action]int64{Held: 1})
			f.Write(f.leaf, "")
			f.Write(f.PathOf("not in the backup"), "flipped")
			wantRepair(f.Tree, RepairOptions{From: []Source{source()}}, map[Action]int64{Restored: 2, Quarantined: 1})
			wantSound(f.Tree, 3)
			if list := f.Files()[LostFile]; strings.Count(list, "\n") != 1 {
				t.Errorf("the lost blocks are %q", list)
			}
		})
	}

	t.Run("a CAR that is cut short", func(t *testing.T) {
		f := newFile(t, flatFS)
		f.Write(f.leaf, "flipped")
		source, err := FromCAR(bytes.NewReader(car.Bytes()[:car.Len()-5]))
		must(t, err)
		if _, err := tryRepair(f.Tree, RepairOptions{From: []Source{source}}); err == nil || f.Files()[f.leaf] != "flipped" {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a store with the same damage", func(t *testing.T) {
		f, mirror := newFile(t, flatFS), newFile(t, flatFS)
		f.Write(f.leaf, "flipped")
		mirror.Write(mirror.leaf, "flipped too")
		wantRepair(f.Tree, RepairOptions{From: []Source{FromStore(mirror.open())}}, map[Action]int64{Quarantined: 1})
	})
}
