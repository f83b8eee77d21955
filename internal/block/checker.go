package block

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// Checker holds the blocks of one back end to their hashes. Its methods take a
// block's multihash, or nil for a value that has none. It is safe for concurrent use.
type Checker struct {
	backend  backend.Backend
	enabled  bool
	verified verifiedCache
	damaged  damagedSet
}

// NewChecker returns a checker of b's files. Unless it is enabled, it passes everything.
func NewChecker(b backend.Backend, enabled bool) *Checker {
	return &Checker{backend: b, enabled: enabled, verified: newVerifiedCache()}
}

// digest is the one place that decides whether a block is held to its hash.
func (c *Checker) digest(hash []byte) (Digest, bool) {
	if !c.enabled {
		return Digest{}, false
	}
	return computableDigest(hash)
}

// Unverifiable is [backend.Write.Unverifiable]: the name cannot prove the file to be whole.
func (c *Checker) Unverifiable(hash []byte) bool {
	d, ok := c.digest(hash)
	return !ok || len(d.sum) < minChecksumSize
}

// MayCollide is [MayCollide] where blocks are checked. Elsewhere the last value wins.
func (c *Checker) MayCollide(hash []byte) bool { return c.enabled && MayCollide(hash) }

// Accepts says whether data may be stored under a hash.
func (c *Checker) Accepts(hash, data []byte) bool {
	d, ok := c.digest(hash)
	if ok && !d.matches(data) {
		return false
	} else if ok {
		c.verified.add(hash, data) // Kubo reads a DAG back to pin it.
	}
	return true
}

// AcceptsStream is Accepts for a stream. Read the reader that it returns to its end, and then call accepted.
func (c *Checker) AcceptsStream(hash []byte, r io.Reader) (_ io.Reader, accepted func() bool) {
	d, ok := c.digest(hash)
	if !ok {
		return r, func() bool { return true }
	}
	hasher := d.newHasher()
	return io.TeeReader(d.bounded(r), hasher), func() bool { return d.matchesSum(hasher) }
}

// Read returns a file's bytes, or fails with [ErrCorrupt].
func (c *Checker) Read(ctx context.Context, path string, hash []byte) ([]byte, error) {
	data, err := c.backend.Read(ctx, path, backend.MaxRead)
	if err != nil {
		return nil, err
	}
	if d, ok := c.digest(hash); ok && !c.verified.matches(hash, d, data) {
		return nil, c.corrupt(path)
	}
	return data, nil
}

// Check hashes a file in constant memory, and fails as Read does.
func (c *Checker) Check(ctx context.Context, path string, hash []byte) (size int64, err error) {
	file, err := c.backend.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	if d, ok := c.digest(hash); ok {
		if matches, err := d.matchesStream(ctxio.Reader(ctx, file)); err != nil {
			return 0, readError(c.backend, path, err)
		} else if !matches {
			return 0, c.corrupt(path)
		}
	}
	c.damaged.remove(path)
	return file.Size(), nil
}

// Suspect says that a file must pass Check before it counts as present. It has failed
// a check before, or is empty, which is what a power cut leaves of go-ds-flatfs's blocks.
func (c *Checker) Suspect(path string, size int64) bool { return size == 0 || c.damaged.has(path) }

func (c *Checker) corrupt(path string) error {
	c.damaged.add(path)
	return fmt.Errorf("%w: %s does not match its hash", ErrCorrupt, c.backend.Location(path))
}

func readError(b backend.Backend, path string, err error) error {
	if err == io.EOF { //nolint:errorlint // io.ReadFull returns it bare
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read %s: %w", b.Location(path), err)
}

// Unusable says that a file is absent or corrupt, so that another of the block's names may do better.
func Unusable(err error) bool {
	return err != nil && (errors.Is(err, backend.ErrNotFound) || errors.Is(err, ErrCorrupt))
}

// Find calls use on a block's names until one is not [Unusable]. soFar is the error from
// the names that the caller has tried, or [backend.ErrNotFound]. Damage outranks absence,
// so that it is never taken for "not found". Absence is [datastore.ErrNotFound] itself,
// because Boxo compares errors with that value.
func Find(soFar error, paths []string, use func(path string) error) error {
	for _, path := range paths {
		err := use(path)
		if !Unusable(err) {
			return err
		}
		if errors.Is(soFar, backend.ErrNotFound) {
			soFar = err
		}
	}
	if errors.Is(soFar, backend.ErrNotFound) {
		return datastore.ErrNotFound
	}
	return soFar
}
