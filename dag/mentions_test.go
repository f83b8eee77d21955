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
