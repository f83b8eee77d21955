package convert

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// bucketLike is a back end that is written to as a bucket is.
type bucketLike struct{ backend.Backend }

func (bucketLike) Traits() backend.Traits { return backend.Traits{HighLatency: true, Parallelism: 4} }

func TestACollisionDoesNotReplaceTheTargetsBlock(t *testing.T) {
	c, first, second := storetest.Collision()
	for _, wrap := range []func(backend.Backend) backend.Backend{nil, func(b backend.Backend) backend.Backend { return bucketLike{b} }} {
		for _, codec := range []uint64{cid.Raw, cid.DagJSON} {
			source, target := storetest.New(t, t.TempDir(), flatFS, 3), storetest.New(t, t.TempDir(), casl, 0)
			name := target.Path(cid.NewCidV1(codec, c.Hash()))
			source.Write(source.Path(c), second)
			target.Write(name, first)
			if _, err := run(source, target.Dir, Options{To: casl}, wrap); !errors.Is(err, flatfs.ErrCollision) {
				t.Errorf("got %v", err)
			}
			wantExactly(target, 3, map[string]string{name: first})

			source.Write(source.Path(c), first)
			target.Write(name, "damaged")
			_, err := run(source, target.Dir, Options{To: casl}, wrap)
			if files := target.Files(); err != nil || files[target.Path(c)] != first {
				t.Errorf("over damage: %v, %v", err, files)
			}
		}
	}
}

func TestAFileThatIsInPlaceKeepsANameThatCannotBeVerified(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 1)
	keccak, _ := multihash.Encode(make([]byte, 28), multihash.KECCAK_224)
	c := cid.NewCidV1(cid.Raw, keccak)
	canonical, err := flatFS.Path(c)
	must(t, err)
	f.Write(canonical, "first")
	f.Write(f.Path(c), "second")
	convert(f, f.Dir, Options{To: flatFS})
	if files := f.Files(); files[canonical] != "first" || !slices.Contains(slices.Collect(maps.Values(files)), "second") {
		t.Errorf("got %v", files)
	}
}
