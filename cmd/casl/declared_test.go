package main

import (
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestARepoThatDeclaresAnotherLayoutFailsVerifyAndIsRepaired(t *testing.T) {
	r := newRepoWithFile(t)
	r.blocks.With(flatfs.Options{Exclusive: true}, func(b backend.Backend) { // behind the repo's back
		_, err := convert.InPlace(t.Context(), b, convert.Options{To: flatfs.Layout{Format: flatfs.FlatFS, Shard: flatfs.Suffix(1)}})
		storetest.Must(t, err)
	})
	if _, _, err := r.Try(nil, "files", "ls"); err == nil {
		t.Fatal("Kubo starts as it is")
	}
	r.casl.exits(exitNo, "needs repair", "verify")
	r.casl.ok("repair", "--dry-run")
	r.casl.exits(exitNo, "needs repair", "verify")
	r.casl.ok("repair")
	r.casl.ok("verify")
	r.wantFile()
}
