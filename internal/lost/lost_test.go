package lost

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestTheListIsReadAsAnEditorSavesIt(t *testing.T) {
	a, b := storetest.CID(cid.Raw, "a"), storetest.CID(cid.DagProtobuf, "b")
	want := List{}
	want.Set(Block{CID: a, LeafSize: 12})
	want.Set(Block{CID: b, Dropped: true})
	for _, text := range []string{string(want.encode()), "\ufeff# mine\r\n" + a.String() + "\t12\r\n\r\n " + b.String() + " DROPPED"} {
		if got, err := parse(strings.NewReader(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, bad := range []string{"nonsense", b.String() + " " + a.String(), b.String() + " -1", strings.Repeat("\x00", 1<<20)} {
		if got, err := parse(strings.NewReader(a.String() + "\n" + bad)); !errors.Is(err, ErrDamaged) || len(got) != 1 {
			t.Errorf("%.80q gave %v, %v", bad, got, err)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add([]byte(storetest.CID(cid.Raw, "a").String() + " 12 dropped\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		list, _ := parse(bytes.NewReader(content))
		if again, err := parse(bytes.NewReader(list.encode())); err != nil || !maps.Equal(again, list) {
			t.Errorf("%v came back as %v, %v", list, again, err)
		}
	})
}

func FuzzHasLinks(f *testing.F) {
	parent := unixfs.EmptyDirNode()
	f.Add(parent.RawData())
	storetest.Must(f, parent.AddNodeLink("a", unixfs.EmptyFileNode()))
	f.Add(parent.RawData())
	links, data := parent.RawData()[:len(parent.RawData())-4], parent.RawData()[len(parent.RawData())-4:]
	f.Add(append(bytes.Clone(data), links...))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := HasLinks(data)
		if node, err := merkledag.DecodeProtobuf(data); err == nil && got && len(node.Links()) == 0 {
			t.Error("a node without links was said to have some")
		} else if err == nil && !got && len(node.Links()) > 0 && (data[0] == dataTag || data[0] == linksTag) {
			t.Error("a node's links were overlooked")
		}
	})
}
