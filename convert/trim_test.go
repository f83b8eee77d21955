package convert

import (
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestASourceMayHaveAnyNumberOfCodecs(t *testing.T) {
	const count = 1030
	source := storetest.New(t, t.TempDir(), casl, 0)
	source.AddCodecs(count, false)
	source.Remove(flatfs.CASLFile)
	to := Options{To: flatfs.Layout{Format: flatfs.CASL, Extension: ".blk"}}
	for _, dir := range []string{t.TempDir(), source.Dir} {
		target, _ := convert(source, dir, to)
		target.WantBlocks(count, 4)
	}
}
