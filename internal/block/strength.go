package block

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/multiformats/go-multihash"
	hashers "github.com/multiformats/go-multihash/core"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

const (
	// minChecksumSize is the shortest digest that a half-written file will not match by chance.
	minChecksumSize = 8
	// minVerifiedSize is the shortest digest, in bytes, whose match counts as proof.
	// Boxo's verifcid has the same limit.
	minVerifiedSize = 20
	// minResistantSize is the shortest digest for which a collision takes 2^112 steps.
	minResistantSize = 28
)

// collisionResistant says that no one can find two values with one digest of this
// function and size. It is an allow list: a function that it does not know is weak.
func collisionResistant(code uint64, size int) bool {
	switch code {
	case multihash.IDENTITY:
		return true
	case multihash.SHA2_256, multihash.SHA2_512, multihash.DBL_SHA2_256, multihash.BLAKE3,
		hashers.SHA2_224, hashers.SHA2_384, hashers.SHA2_512_224, hashers.SHA2_512_256,
		multihash.SHA3_224, multihash.SHA3_256, multihash.SHA3_384, multihash.SHA3_512,
		multihash.KECCAK_224, multihash.KECCAK_256, multihash.KECCAK_384, multihash.KECCAK_512,
		multihash.SHAKE_128, multihash.SHAKE_256:
		return size >= minResistantSize
	}
	return code >= multihash.BLAKE2B_MIN && code <= multihash.BLAKE2S_MAX && size >= minResistantSize
}

// MayCollide says that different bytes could pass for one block, because its hash
// is weak or cannot be computed here.
func MayCollide(hash []byte) bool {
	d, ok := ParseDigest(hash)
	return ok && !d.isSHA256() && (!collisionResistant(d.code, len(d.sum)) || !d.computable())
}

// NewHasher returns a hash function that is fit to make new CIDs.
func NewHasher(code uint64) (hash.Hash, error) {
	switch code {
	case multihash.SHA2_256:
		return sha256.New(), nil
	case multihash.IDENTITY:
		return nil, errors.New("an identity CID holds its own data, and needs no store")
	}
	hasher, err := multihash.GetHasher(code)
	if err != nil {
		return nil, fmt.Errorf("%w: %s cannot be computed here", ErrUnverifiable, hashName(code))
	}
	if !collisionResistant(code, hasher.Size()) {
		return nil, fmt.Errorf("%w: %s could give different data one CID; use sha2-256 or blake3", ErrWeakHash, hashName(code))
	}
	return hasher, nil
}

// Fingerprint is the SHA-256 of a value. It tells apart values that share a weak hash.
type Fingerprint [sha256.Size]byte

// FingerprintOf reads r to its end.
func FingerprintOf(r io.Reader) (Fingerprint, error) {
	hasher := sha256.New()
	_, err := io.Copy(hasher, r)
	return Fingerprint(hasher.Sum(nil)), err
}

// FingerprintOfFile is that of a back end's file.
func FingerprintOfFile(ctx context.Context, b backend.Backend, path string) (Fingerprint, error) {
	file, err := b.Open(ctx, path)
	if err != nil {
		return Fingerprint{}, err
	}
	defer func() { _ = file.Close() }()
	return FingerprintOf(ctxio.Reader(ctx, file))
}
