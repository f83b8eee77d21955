package dag

import (
	"crypto/rand"
	"crypto/sha256"
	"math"

	"github.com/ipfs/go-cid"
)

// fingerprint stands for a multihash in half the space. It is keyed, so that no
// one can craft two blocks that share one.
type fingerprint [16]byte

// blockSet remembers blocks in 22 to 44 bytes each, none of them pointers.
// Several goroutines may read it while none adds.
type blockSet struct {
	key [16]byte
	// first has the codec that each multihash came with first.
	first map[fingerprint]uint16
	// others has the CIDv1s that do not fit there.
	others map[cid.Cid]bool
}

// largeCodec is in first for a codec that is in others.
const largeCodec = math.MaxUint16

func newBlockSet() *blockSet {
	s := &blockSet{first: map[fingerprint]uint16{}, others: map[cid.Cid]bool{}}
	_, _ = rand.Read(s.key[:]) // never fails
	return s
}

func (s *blockSet) fingerprint(c cid.Cid) fingerprint {
	var buf [96]byte
	sum := sha256.Sum256(append(append(buf[:0], s.key[:]...), c.Hash()...))
	return fingerprint(sum[:])
}

// add says whether the CID is new. The same bytes under another codec are new,
// since they may have other links; a CIDv0 and its CIDv1 are the same.
func (s *blockSet) add(c cid.Cid) bool {
	mark, codec := s.fingerprint(c), c.Type()
	first, known := s.first[mark]
	if !known {
		first = uint16(min(codec, largeCodec))
		s.first[mark] = first
	}
	if first != largeCodec && uint64(first) == codec {
		return !known
	}
	v1 := cid.NewCidV1(codec, c.Hash())
	known, s.others[v1] = s.others[v1], true
	return !known
}

// has says whether add would return false.
func (s *blockSet) has(c cid.Cid) bool {
	first, known := s.first[s.fingerprint(c)]
	return known && (first != largeCodec && uint64(first) == c.Type() || s.others[cid.NewCidV1(c.Type(), c.Hash())])
}

// hasHash says whether the block was added under any codec.
func (s *blockSet) hasHash(c cid.Cid) bool {
	_, known := s.first[s.fingerprint(c)]
	return known
}
