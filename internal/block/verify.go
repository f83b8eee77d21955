// Package block checks blocks against their hashes: bytes on their way into a
// store, files on their way out, and files that a power cut may have torn.
package block

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// Package flatfs documents these errors.
var (
	ErrCorrupt      = errors.New("block is corrupt")
	ErrMismatch     = errors.New("data does not match its hash")
	ErrUnverifiable = errors.New("cannot be verified")
	ErrWeakHash     = errors.New("weak hash")
)

// Match reads r to its end and checks it against c. It fails with [ErrMismatch],
// with [ErrUnverifiable], or with the error of r. Like a put, it accepts a match
// with a short digest, which is all the proof that such a block can have.
func Match(c cid.Cid, r io.Reader) error {
	if !c.Defined() {
		return fmt.Errorf("%w: the CID is undefined", ErrUnverifiable)
	}
	d, ok := computableDigest(c.Hash())
	if !ok {
		return fmt.Errorf("%w: %s with a digest of %d bytes cannot be computed here", ErrUnverifiable, hashName(d.code), len(d.sum))
	}
	if matches, err := d.matchesStream(r); err != nil || matches {
		return err
	}
	return fmt.Errorf("%w: %s", ErrMismatch, c)
}

// MatchFile is [Match] for a back end's file.
func MatchFile(ctx context.Context, b backend.Backend, path string, c cid.Cid) (size int64, err error) {
	file, err := b.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return file.Size(), Match(c, ctxio.Reader(ctx, file))
}

// Verify is [Match], except that a match with too short a digest is both
// [ErrUnverifiable] and [ErrWeakHash].
func Verify(c cid.Cid, r io.Reader) error {
	if err := Match(c, r); err != nil || Verifiable(c) {
		return err
	}
	d, _ := ParseDigest(c.Hash())
	return fmt.Errorf("%w: %w: a match with %d bits of %s proves too little", ErrUnverifiable, ErrWeakHash, 8*len(d.sum), hashName(d.code))
}

// Verifiable says whether [Verify] can succeed for this CID.
func Verifiable(c cid.Cid) bool {
	if !c.Defined() {
		return false
	}
	d, ok := computableDigest(c.Hash())
	return ok && d.proves()
}

// ReadFailure returns the error of a check only if it is one of reading, and says nothing about the bytes.
func ReadFailure(err error) error {
	if errors.Is(err, ErrMismatch) || errors.Is(err, ErrUnverifiable) {
		return nil
	}
	return err
}

// Whole is recovery's check for a torn file. It says yes if the hash cannot be
// computed: such a file has a checksum attribute, which the back end checks.
func Whole(multihash []byte, r io.Reader) (bool, error) {
	if d, ok := computableDigest(multihash); ok {
		return d.matchesStream(r)
	}
	return true, nil
}
