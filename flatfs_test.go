package flatfs_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caslfs/flatfs"
)

// Callers of go-ds-flatfs compare these errors with ==.
func TestCreateAndOpenAnswerAsGoDSFlatFSDoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "blocks")
	equal(t, "Open of nothing", errorOf(flatfs.Open(dir, false)), flatfs.ErrDatastoreDoesNotExist)
	equal(t, "Open of an empty folder", errorOf(flatfs.Open(t.TempDir(), false)), flatfs.ErrShardingFileMissing)
	fails(t, flatfs.Create(dir, nil), nil, "no shard function")
	equal(t, "Create", flatfs.Create(dir, flatfs.Suffix(3)), nil)
	equal(t, "Create again", flatfs.Create(dir, flatfs.Suffix(3)), flatfs.ErrDatastoreExists)
	fails(t, errorOf(flatfs.CreateOrOpen(dir, flatfs.Prefix(3), false)), flatfs.ErrWrongLayout, "suffix/3", "prefix/3")
	fails(t, errorOf(os.Stat(filepath.Join(dir, "_README"))), os.ErrNotExist) // it describes the default shards

	d := must(flatfs.Open(dir, true))
	defer d.Close()
	equal(t, "ShardStr", d.ShardStr(), "/repo/flatfs/shard/v1/suffix/3")
}

func TestOnlyOneOfManyCreatesTheStore(t *testing.T) {
	everywhere(t, func(r rig) {
		var (
			group   sync.WaitGroup
			created atomic.Int64
		)
		for range 6 {
			group.Go(func() {
				if s, err := r.try(flatfs.Options{Create: true, Layout: r.layout}); err != nil {
					r.Error(err)
				} else if s.Created() {
					created.Add(1)
				}
			})
		}
		group.Wait()
		equal(r, "creators", created.Load(), 1)
	})
}

func TestMarkerThatCouldHideBlocksIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"casl":2,"shard":"prefix/3"}`:                     "version is 2",
		`{"casl":1,"shard":"prefix/3","ext":".data"}`:       "unknown field",
		`{"casl":1,"shard":"prefix/3","extension":"/../x"}`: "extension",
		`{"casl":1}`: "shard function",
	} {
		fails(t, errorOf(flatfs.ParseMarker(flatfs.CASLFile, []byte(text))), flatfs.ErrBadMarker, want)
	}
}
