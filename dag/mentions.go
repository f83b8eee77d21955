package dag

import (
	"context"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/cidscan"
	"github.com/caslfs/flatfs/internal/links"
)

// A block that is named raw may be a node of any format, and of any size. Whatever
// the format, a link has to spell out the digest of its child. So where a block
// cannot be decoded, it is searched for the digests of the blocks that are at risk.

// minDigest is the shortest digest that can be told from chance.
const minDigest = 8

// digestIndex is a set of blocks that is cheap enough to ask at every offset of a stream.
type digestIndex struct {
	blocks *links.Set
	// starts has the first 8 bytes of each digest, until finish makes the filter from them.
	starts []uint64
	// filter is a Bloom filter that rules out most offsets.
	filter []uint64
	// forms are the kinds of multihash among the blocks.
	forms map[digestForm]bool
}

type digestForm struct {
	header string // the hash function and the length, encoded
	length int
}

func newDigestIndex() *digestIndex {
	return &digestIndex{blocks: links.NewSet(), forms: map[digestForm]bool{}}
}

func (x *digestIndex) add(c cid.Cid) {
	hash := c.Hash()
	decoded, err := multihash.Decode(hash)
	if err != nil || decoded.Code == multihash.IDENTITY || decoded.Length < minDigest {
		return
	}
	x.blocks.Add(cid.NewCidV1(cid.Raw, hash))
	x.starts = append(x.starts, binary.LittleEndian.Uint64(decoded.Digest))
	x.forms[digestForm{string(hash[:len(hash)-decoded.Length]), decoded.Length}] = true
}

// finish returns the index, ready for a [mentionFinder], or nil if it is empty.
func (x *digestIndex) finish() *digestIndex {
	if len(x.starts) == 0 {
		return nil
	}
	x.filter = make([]uint64, max(len(x.starts), 1024))
	for _, start := range x.starts {
		word, mask := x.filterBits(start)
		*word |= mask
	}
	x.starts = nil
	return x
}

func (x *digestIndex) filterBits(start uint64) (word *uint64, mask uint64) {
	mixed := start * 0x9e3779b97f4a7c15 // so that text spreads as evenly as digests do
	slot, rest := bits.Mul64(mixed, uint64(len(x.filter)))
	return &x.filter[slot], 1<<(rest>>58) | 1<<(rest>>52&63)
}

// mentionFinder collects the indexed blocks whose digests are in what is written
// to it: as bytes, in hexadecimal, or in a CID as text.
type mentionFinder struct {
	ctx   context.Context
	index *digestIndex
	found map[cid.Cid]bool
	// pending starts with the end of what was searched last, for a mention that lies across the cut.
	pending []byte
}

func newMentionFinder(ctx context.Context, index *digestIndex) *mentionFinder {
	return &mentionFinder{ctx: ctx, index: index, found: map[cid.Cid]bool{}}
}

func (m *mentionFinder) Write(p []byte) (int, error) {
	if m.pending = append(m.pending, p...); len(m.pending) >= 64*cidscan.MaxLength {
		m.search(m.pending)
		m.pending = slices.Delete(m.pending, 0, len(m.pending)-cidscan.MaxLength-1)
	}
	return len(p), m.ctx.Err()
}

// finish returns the blocks as raw CIDs, since a digest does not tell the codec.
func (m *mentionFinder) finish() []cid.Cid {
	m.search(m.pending)
	return slices.Collect(maps.Keys(m.found))
}

func (m *mentionFinder) search(data []byte) {
	for rest := data; len(rest) >= minDigest; rest = rest[1:] {
		if word, mask := m.index.filterBits(binary.LittleEndian.Uint64(rest)); *word&mask == mask {
			m.lookUp(rest)
		}
	}
	for decoded := range cidscan.DecodeWords(data) {
		m.search(decoded) // all of it, since an identity CID may have others in it
	}
}

func (m *mentionFinder) lookUp(data []byte) {
	for form := range m.index.forms {
		if len(data) < form.length {
			continue
		}
		if c := cid.NewCidV1(cid.Raw, append([]byte(form.header), data[:form.length]...)); m.index.blocks.HasHash(c) {
			m.found[c] = true
		}
	}
}
