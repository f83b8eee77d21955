package block

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"github.com/multiformats/go-multihash"
	hashers "github.com/multiformats/go-multihash/core"
	"github.com/multiformats/go-varint"
)

// Digest is a multihash taken apart. The sum may be truncated.
type Digest struct {
	code uint64
	sum  []byte
}

// ParseDigest takes a multihash apart. It allows no padded varint and no spare byte.
func ParseDigest(hash []byte) (Digest, bool) {
	code, n, err := varint.FromUvarint(hash)
	if err != nil {
		return Digest{}, false
	}
	length, m, err := varint.FromUvarint(hash[n:])
	sum := hash[n+m:]
	return Digest{code, sum}, err == nil && length == uint64(len(sum))
}

// computableDigest is ParseDigest for a hash that bytes can be checked against here.
func computableDigest(hash []byte) (Digest, bool) {
	d, ok := ParseDigest(hash)
	return d, ok && d.computable()
}

// newHasher returns nil if the digest cannot be computed here.
func (d Digest) newHasher() hash.Hash {
	if len(d.sum) == 0 && d.code != multihash.IDENTITY { // it would match anything
		return nil
	}
	hasher, err := hashers.GetVariableHasher(d.code, len(d.sum))
	if err != nil {
		return nil
	}
	return hasher
}

func (d Digest) isSHA256() bool { return d.code == multihash.SHA2_256 && len(d.sum) == sha256.Size }

func (d Digest) computable() bool { return d.isSHA256() || d.newHasher() != nil }

// proves says that the digest is long enough for a match to count as verified.
func (d Digest) proves() bool {
	return d.code == multihash.IDENTITY || len(d.sum) >= minVerifiedSize
}

func hashName(code uint64) string {
	return cmp.Or(multihash.Codes[code], fmt.Sprintf("hash function %#x", code))
}

// The methods below need a computable digest.

func (d Digest) matches(data []byte) bool {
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

func (d Digest) matchesSum(hasher hash.Hash) bool {
	sum := hasher.Sum(nil)
	return bytes.HasPrefix(sum, d.sum) && (d.code != multihash.IDENTITY || len(sum) == len(d.sum))
}

// bounded keeps the identity "hash", which holds all that it is given, small.
func (d Digest) bounded(r io.Reader) io.Reader {
	if d.code == multihash.IDENTITY {
		return io.LimitReader(r, int64(len(d.sum))+1)
	}
	return r
}

func (d Digest) matchesStream(r io.Reader) (bool, error) {
	buf := NewBuffer()
	defer buf.Release()
	hasher := d.newHasher()
	_, err := io.CopyBuffer(hasher, struct{ io.Reader }{d.bounded(r)}, buf[:])
	return err == nil && d.matchesSum(hasher), err
}
