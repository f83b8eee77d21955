package dag

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
)

// A block that is named raw may be a node of any format, and of any size. Whatever
// the format, a link has to spell out the digest of its child. So where a block
// cannot be decoded, it is searched for the digests of the blocks that are at risk.

const (
	// minDigest is the shortest digest that can be told from chance.
	minDigest = 8
	// maxMention is the longest digest, or CID as text, that is sure to be found.
	maxMention = 4096
	// minText is shorter than any CID or hexadecimal digest in use.
	minText = 32
)

// digestIndex is a set of blocks that can be asked at every offset of a stream.
type digestIndex struct {
	blocks *blockSet
	// forms are the ways in which the blocks' multihashes are built.
	forms []digestForm
	// filter has two bits set for the start of each digest, and turns most offsets away.
	filter []uint64
}

type digestForm struct {
	header string // the hash function and the length, encoded
	length int
}

// indexDigests returns nil if the listing has no block that pick accepts.
func indexDigests(files iter.Seq2[flatfs.BlockInfo, error], pick func(flatfs.BlockInfo) bool) (*digestIndex, error) {
	index, forms := &digestIndex{blocks: newBlockSet()}, map[digestForm]bool{}
	var starts []uint64
	for file, err := range files {
		if err != nil {
			return nil, err
		}
		hash := file.CID.Hash()
		decoded, err := multihash.Decode(hash)
		if err != nil || decoded.Code == multihash.IDENTITY || decoded.Length < minDigest || !pick(file) {
			continue
		}
		index.blocks.add(cid.NewCidV1(cid.Raw, hash))
		forms[digestForm{string(hash[:len(hash)-decoded.Length]), decoded.Length}] = true
		starts = append(starts, binary.LittleEndian.Uint64(decoded.Digest))
	}
	if len(starts) == 0 {
		return nil, nil
	}
	index.forms = slices.Collect(maps.Keys(forms))
	index.filter = make([]uint64, max(len(starts), 1024))
	for _, start := range starts {
		word, mask := index.filterBits(start)
		*word |= mask
	}
	return index, nil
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
	if m.pending = append(m.pending, p...); len(m.pending) >= 64*maxMention {
		m.search(m.pending)
		m.pending = slices.Delete(m.pending, 0, len(m.pending)-maxMention-1)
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
	// Any word that is long enough covers one of these offsets.
	for at := minText - 1; at < len(data); at += minText {
		start, end := at, at
		for end < len(data) && isAlphanumeric(data[end]) {
			end++
		}
		for end > at && start > 0 && isAlphanumeric(data[start-1]) {
			start--
		}
		if length := end - start; length >= minText && length <= maxMention {
			m.searchWord(string(data[start:end]))
		}
		at = end
	}
}

func (m *mentionFinder) lookUp(data []byte) {
	for _, form := range m.index.forms {
		if len(data) < form.length {
			continue
		}
		if c := cid.NewCidV1(cid.Raw, append([]byte(form.header), data[:form.length]...)); m.index.blocks.hasHash(c) {
			m.found[c] = true
		}
	}
}

// searchWord searches the whole of a CID, as an identity CID may have others in it.
func (m *mentionFinder) searchWord(word string) {
	if len(word) > 2 && word[:2] == "0x" {
		word = word[2:]
	}
	if c, err := cid.Decode(word); err == nil {
		m.search(c.Bytes())
	} else if digest, err := hex.DecodeString(word); err == nil {
		m.search(digest)
	}
}

func isAlphanumeric(b byte) bool { return b-'0' < 10 || (b|0x20)-'a' < 26 }
