package links

import (
	"crypto/rand"
	"crypto/sha256"
	"math"

	"github.com/ipfs/go-cid"
)

// fingerprint stands for a multihash in half the space. It is keyed, so that no
// one can craft two blocks that share one.
type fingerprint [16]byte

// Set remembers blocks in 22 to 44 bytes each, none of them pointers.
// Several goroutines may read it while none adds.
type Set struct {
	key [16]byte
	// first has the codec under which each multihash was first added.
	first map[fingerprint]uint16
	// others has, as CIDv1s, the further codecs of a multihash and those too large for first.
	others map[cid.Cid]bool
}

// largeCodec stands in first for a codec that does not fit there.
const largeCodec = math.MaxUint16

// NewSet returns an empty set.
func NewSet() *Set {
	s := &Set{first: map[fingerprint]uint16{}, others: map[cid.Cid]bool{}}
	_, _ = rand.Read(s.key[:]) // never fails
	return s
}

func (s *Set) fingerprint(c cid.Cid) fingerprint {
	var buf [96]byte
	sum := sha256.Sum256(append(append(buf[:0], s.key[:]...), c.Hash()...))
	return fingerprint(sum[:])
}

// Add reports whether the CID is new. The same bytes under another codec are new,
// since they may have other links; a CIDv0 and its CIDv1 are the same.
func (s *Set) Add(c cid.Cid) bool {
	key, codec := s.fingerprint(c), c.Type()
	first, known := s.first[key]
	if !known {
		first = uint16(min(codec, largeCodec))
		s.first[key] = first
	}
	if first != largeCodec && uint64(first) == codec {
		return !known
	}
	v1 := cid.NewCidV1(codec, c.Hash())
	known, s.others[v1] = s.others[v1], true
	return !known
}

// AddAll adds each of the CIDs.
func (s *Set) AddAll(cids []cid.Cid) {
	for _, c := range cids {
		s.Add(c)
	}
}

// Has reports whether Add would return false.
func (s *Set) Has(c cid.Cid) bool {
	first, known := s.first[s.fingerprint(c)]
	return known && (first != largeCodec && uint64(first) == c.Type() || s.others[cid.NewCidV1(c.Type(), c.Hash())])
}

// HasHash reports whether the block was added under any codec.
func (s *Set) HasHash(c cid.Cid) bool {
	_, known := s.first[s.fingerprint(c)]
	return known
}
