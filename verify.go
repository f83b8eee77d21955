package flatfs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"sync"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
	hashers "github.com/multiformats/go-multihash/core"

	"github.com/caslfs/flatfs/internal/block"
)

// minChecksumSize is the shortest digest that a half-written file will not match by chance.
const minChecksumSize = 8

// digest is a multihash taken apart. The sum may be truncated.
type digest struct {
	code uint64
	sum  []byte
}

// newHasher returns nil if the digest cannot be computed here.
func (d digest) newHasher() hash.Hash {
	if len(d.sum) == 0 && d.code != multihash.IDENTITY { // it would match anything
		return nil
	}
	hasher, err := hashers.GetVariableHasher(d.code, len(d.sum))
	if err != nil {
		return nil
	}
	return hasher
}

func (d digest) isSHA256() bool { return d.code == multihash.SHA2_256 && len(d.sum) == sha256.Size }

func (d digest) computable() bool { return d.isSHA256() || d.newHasher() != nil }

// proves says that the digest is long enough for a match to vouch for the bytes.
func (d digest) proves() bool {
	return d.code == multihash.IDENTITY || len(d.sum) >= block.MinVerifiedSize
}

func hashName(code uint64) string {
	return cmp.Or(multihash.Codes[code], fmt.Sprintf("hash function %#x", code))
}

// The methods below need a computable digest.

func (d digest) matches(data []byte) bool {
	switch {
	case d.isSHA256():
		return sha256.Sum256(data) == [sha256.Size]byte(d.sum)
	case d.code == multihash.IDENTITY:
		return bytes.Equal(data, d.sum)
	}
	hasher := d.newHasher()
	_, _ = hasher.Write(data)
	return d.matchesSum(hasher)
}

func (d digest) matchesSum(hasher hash.Hash) bool {
	sum := hasher.Sum(nil)
	return bytes.HasPrefix(sum, d.sum) && (d.code != multihash.IDENTITY || len(sum) == len(d.sum))
}

// bounded keeps the identity "hash", which holds all that it is given, small.
func (d digest) bounded(r io.Reader) io.Reader {
	if d.code == multihash.IDENTITY {
		return io.LimitReader(r, int64(len(d.sum))+1)
	}
	return r
}

func (d digest) matchesStream(r io.Reader) (bool, error) {
	buf := slabs.Get().(*slab)
	defer slabs.Put(buf)
	hasher := d.newHasher()
	_, err := io.CopyBuffer(hasher, struct{ io.Reader }{d.bounded(r)}, buf[:])
	return err == nil && d.matchesSum(hasher), err
}

// slabSize is the unit in which streams are read and batches are buffered.
const slabSize = 1 << 20

type slab = [slabSize]byte

var slabs = sync.Pool{New: func() any { return new(slab) }}

// checkable returns the digest that a block can be held to, if there is one.
func (id blockID) checkable() (digest, bool) {
	d, ok := digestOf(id.hash)
	return d, ok && d.computable()
}

// Verify reads r to its end and checks it against c. It fails with
// [ErrMismatch], with [ErrUnverifiable], or with the error of r. A match with a
// digest of under 20 bytes is both [ErrUnverifiable] and [ErrWeakHash].
func Verify(c cid.Cid, r io.Reader) error {
	if !c.Defined() {
		return fmt.Errorf("%w: the CID is undefined", ErrUnverifiable)
	}
	d, ok := blockID{hash: c.Hash()}.checkable()
	if !ok {
		return fmt.Errorf("%w: %s with a digest of %d bytes cannot be computed here", ErrUnverifiable, hashName(d.code), len(d.sum))
	}
	switch matches, err := d.matchesStream(r); {
	case err != nil:
		return err
	case !matches:
		return fmt.Errorf("%w: %s", ErrMismatch, c)
	case !d.proves():
		return fmt.Errorf("%w: %w: a match with %d bits of %s proves too little", ErrUnverifiable, ErrWeakHash, 8*len(d.sum), hashName(d.code))
	}
	return nil
}

// Verifiable says whether [Verify] can vouch for a block with this CID.
func Verifiable(c cid.Cid) bool {
	if !c.Defined() {
		return false
	}
	d, ok := blockID{hash: c.Hash()}.checkable()
	return ok && d.proves()
}
