package flatfs_test

import (
	"os"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// The stores in testdata/v1 are as the first release wrote them. Never rewrite them.
func TestStoresOfTheFirstReleaseOpenWhole(t *testing.T) {
	everywhere(t, func(r rig) {
		r.ok(os.CopyFS(r.dir, os.DirFS("testdata/v1/"+string(r.layout.Format))))
		s := must(r.try(flatfs.Options{}))
		blocks := []block{blockOf(nil), blockOf([]byte("hello")).as(cid.DagJSON), blockOf([]byte("git"))}
		r.holds(s, blocks...) // before a listing shows the store its codecs
		r.lists(s, blocks...)
		equal(r, "layout", s.Layout().Equal(r.layout), true)
		r.ok(s.Scrub(ctx))
	})
}
