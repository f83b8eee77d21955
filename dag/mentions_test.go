package dag

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
)

func TestALateParentThatMentionsADeletedChildIsReported(t *testing.T) {
	f := openFixture(t, t.TempDir(), flatfs.FlatFS)
	root, child := f.list(), f.raw("child")
	f.age()
	_, err := f.watched(new(atomic.Int64), func() {
		if !f.has(child) {
			undecodableParents["git tree"](f, child)
		}
	}).sweep(root)
	if !errors.Is(err, flatfs.ErrNotFound) || !strings.Contains(err.Error(), child.String()) {
		t.Errorf("got %v", err)
	}
}

func TestARefusalNamesThePartialDAGThatARootMentions(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		partial := f.list(cidOf(cid.DagCBOR, multihash.SHA2_256, []byte("never fetched")))
		notes := f.raw("see " + partial.String())
		f.age()
		if _, err := f.sweep(notes); !errors.Is(err, flatfs.ErrNotFound) || !strings.Contains(err.Error(), "casl rm "+asRaw(partial).String()) {
			t.Errorf("got %v", err)
		}
		f.lose(asRaw(partial))
		must(f.sweep(notes))
	})
}

func TestAMentionRightAfterAnEscapeIsKept(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		var text strings.Builder
		mentioned := map[string]cid.Cid{}
		for _, before := range []string{`\n`, `\u002F`, `\x2f`, `C:\blocks\`, "ipfs%3A%2F%2F", "%252F"} {
			asCID, asHex := f.raw(before), f.raw(before+"hex")
			mentioned[before+asCID.String()] = asCID
			mentioned[before+asHex.Hash().HexString()] = asHex
		}
		for mention := range mentioned {
			text.WriteString(mention + " ")
		}
		notes, garbage := f.raw(text.String()), f.raw("garbage")
		f.age()
		if must(f.sweep(notes)); f.has(garbage) {
			t.Error("the garbage is still there")
		}
		for mention, c := range mentioned {
			if !f.has(c) {
				t.Errorf("deleted %s", mention)
			}
		}
	})
}
