package links

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
)

func TestIdentityCIDsWithinTheLimitAreFollowed(t *testing.T) {
	child, blocks := rawCID(nil), memoryBlocks{}
	wide := cborList(append(slices.Repeat([]cid.Cid{child}, 1000), cidOf(cid.Raw, multihash.IDENTITY, make([]byte, 50_000)))...)
	for _, data := range [][]byte{nested(child, 200), wide} {
		root := blocks.list(cidOf(cid.DagCBOR, multihash.IDENTITY, data))
		if got := blocks.walk(root, 2); !slices.Equal(got, []cid.Cid{root, child}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestALongLinkInBase58IsRefusedQuickly(t *testing.T) {
	digits := strings.Repeat("z", 2<<20)
	err := promptly(t, func(context.Context) error {
		must(Decode(cid.DagJSON, []byte(`{"text":"`+digits+`"}`)))
		_, err := Decode(cid.DagJSON, []byte(`{"/":"`+digits+`"}`))
		return err
	})
	if !errors.Is(err, ErrMalformed) {
		t.Error(err)
	}
}

// countingBlocks gives the same bytes for every codec, as a store does.
type countingBlocks struct {
	memoryBlocks
	reads atomic.Int64
}

func (b *countingBlocks) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	b.reads.Add(1)
	return b.memoryBlocks.Get(ctx, cid.NewCidV1(cid.DagCBOR, c.Hash()))
}

func TestABlockIsNotReadForEachUnknownCodec(t *testing.T) {
	blocks := &countingBlocks{memoryBlocks: memoryBlocks{}}
	target := blocks.list()
	var links []cid.Cid
	for codec := range uint64(1000) {
		links = append(links, cid.NewCidV1(1<<30+codec, target.Hash()), cid.NewCidV1(1<<30+codec, rawCID(nil).Hash()))
	}
	var unknown, missing int
	check(Walk(t.Context(), blocks, NewSet(), []cid.Cid{blocks.list(links...)}, 2, func(_ cid.Cid, err error) error {
		if errors.Is(err, ErrUnknownCodec) {
			unknown++
		} else if errors.Is(err, flatfs.ErrNotFound) {
			missing++
		}
		return nil
	}))
	if reads := blocks.reads.Load(); unknown != 1000 || missing != 1000 || reads > 20 {
		t.Errorf("%d unknown, %d missing, %d reads", unknown, missing, reads)
	}
}
