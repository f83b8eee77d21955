package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func TestAShardThatIsAwayFailsEveryListing(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r, data := kubotest.Init(t, kubotest.Ours(t), profile), noise(1, 50_000)
		shard := filepath.Dir(blockFile(t, r, inMFSFolder(r, data)))
		drive := filepath.Join(t.TempDir(), "drive")
		must(t, os.Rename(shard, drive+".unmounted"))
		must(t, os.Symlink(drive, shard))

		wantFailure(r, "aborted", "repo", "gc")
		for _, args := range [][]string{{"repo", "verify"}, {"repo", "verify", "--drop"}, {"refs", "local"}, {"repo", "stat"}} {
			if stdout, stderr, err := r.Try(nil, args...); err == nil || !strings.Contains(stderr, shard) || strings.Contains(string(stdout), "validated") {
				t.Errorf("ipfs %s: %v\n%s", strings.Join(args, " "), err, stderr)
			}
		}
		must(t, os.Rename(drive+".unmounted", drive))
		wantOutput(r, data, "files", "read", "/outer/inner/file")

		// GC has no need to read this one, and must not claim to have swept it.
		garbage := filepath.Dir(blockFile(t, r, add(r, []byte("garbage"), "--pin=false")))
		must(t, os.RemoveAll(garbage))
		must(t, os.Symlink(drive+".other", garbage))
		wantFailure(r, "not every block could be listed", "repo", "gc")
	})
}

func TestVerifyDropsOnlyWhatIsDamaged(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	place := func(hash multihash.Multihash, size int64) string {
		path, err := flatfs.Layout{Format: flatfs.FlatFS}.Path(cid.NewCidV1(cid.Raw, hash))
		must(t, err)
		path = filepath.Join(r.Blocks(), path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Truncate(path, size))
		return path
	}
	const blobSize = 2 << 30
	zeros, err := os.Open(place(cid.MustParse(add(r, []byte("scratch"), "--only-hash")).Hash(), blobSize))
	must(t, err)
	defer zeros.Close()
	blobHash, err := multihash.SumStream(zeros, multihash.SHA2_256, -1)
	must(t, err)
	must(t, os.Truncate(zeros.Name(), 1))
	keccak224, err := multihash.Encode(noise(1, 28), multihash.KECCAK_224)
	must(t, err)
	blob, unverifiable := place(blobHash, blobSize), place(keccak224, 10)

	if report := r.Run("repo", "verify", "--drop"); !strings.HasSuffix(report, "verify complete, 1 blocks corrupt, 1 removed") {
		t.Errorf("repo verify --drop said:\n%s", report)
	}
	if !exists(blob) || !exists(unverifiable) || exists(zeros.Name()) {
		t.Errorf("kept: the blob %v, the unverifiable block %v, the damaged one %v", exists(blob), exists(unverifiable), exists(zeros.Name()))
	}
}
