package flatfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
	"github.com/caslfs/flatfs/internal/layout"
)

// Store is a block store addressed by CID. It is safe for concurrent use.
//
// A block is found by its multihash: a CIDv0, its CIDv1 and the raw CID are one
// block. A CID that the layout has no name for is absent to reads and
// [ErrInvalidKey] to puts.
type Store struct {
	backend    backend.Backend
	traits     backend.Traits
	usage      usageFunc
	layout     Layout
	durability backend.Durability
	created    bool
	readOnly   bool
	verifies   bool

	// closed ends the queries that callers have left open.
	closed     context.Context
	markClosed context.CancelFunc

	verified verifiedMemory
	damaged  damageMemory

	// codecs is nil, and nameLocks are unused, in FlatFS. A delete holds a block's
	// lock alone; lookups, and puts of several names, share it.
	codecs    *layout.CodecTable
	nameLocks [nameLockCount]sync.RWMutex
	// collisionLocks come before nameLocks. A put that may collide holds its block's.
	collisionLocks [nameLockCount]sync.Mutex
}

// Layout is the store's layout, with its defaults filled in.
func (s *Store) Layout() Layout { return s.layout }

// Created says whether opening the store made it.
func (s *Store) Created() bool { return s.created }

// Backend is for tools that work on files rather than blocks. It checks no hash.
func (s *Store) Backend() backend.Backend { return s.backend }

// Get returns a block's bytes, verified. It fails with [ErrNotFound] or [ErrCorrupt].
func (s *Store) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	id, err := s.layout.idOfCID(c)
	if err != nil {
		return nil, ErrNotFound
	}
	return s.get(ctx, id)
}

// Has says whether a block is there. It does not hash the block, but is false
// for one that is empty when it should not be, or that failed a check.
func (s *Store) Has(ctx context.Context, c cid.Cid) (bool, error) {
	_, err := s.Size(ctx, c)
	return present(err)
}

// Size is a block's length. Where Has is false for damage, it fails with [ErrCorrupt].
func (s *Store) Size(ctx context.Context, c cid.Cid) (int64, error) {
	info, err := s.Stat(ctx, c)
	return info.Size, err
}

// Stat is Size, and more about the file that holds the block.
func (s *Store) Stat(ctx context.Context, c cid.Cid) (BlockInfo, error) {
	id, err := s.layout.idOfCID(c)
	if err != nil {
		return BlockInfo{}, ErrNotFound
	}
	path, info, err := s.stat(ctx, id, s.layout.pathOf(id))
	if err != nil {
		return BlockInfo{}, err
	}
	return BlockInfo{CID: c, Path: path, Info: info}, nil
}

// Path is the relative path of a block's file, healthy or not, or where it would go.
func (s *Store) Path(ctx context.Context, c cid.Cid) (found string, err error) {
	id, err := s.layout.idOfCID(c)
	if err != nil {
		return "", err
	}
	err = s.find(ctx, id, func(path string) error {
		found = path
		_, err := s.backend.Stat(ctx, path)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		if s.codecs != nil && !s.codecs.HasRoom(id.codec) {
			id.codec = cid.Raw
		}
		return s.layout.pathOf(id), nil
	}
	return found, err
}

// Delete removes a block, under every codec. An absent block is no error.
func (s *Store) Delete(ctx context.Context, c cid.Cid) error {
	id, err := s.layout.idOfCID(c)
	if err != nil {
		return nil //nolint:nilerr // it cannot be there
	}
	return s.delete(ctx, id)
}

// Sync makes every write that has returned durable. After it fails once, it and
// all writes fail until the store is reopened.
func (s *Store) Sync(ctx context.Context) error { return s.backend.Sync(ctx) }

// Close waits for running calls, and syncs. Batches that are still open are discarded.
func (s *Store) Close() error {
	s.markClosed()
	return s.backend.Close()
}

func (s *Store) writable() error {
	if s.readOnly {
		return fmt.Errorf("%s: %w", s.backend.Location(""), ErrReadOnly)
	}
	return nil
}

// checkable is the one place that decides whether a block is held to its hash.
func (s *Store) checkable(id blockID) (digest, bool) {
	if !s.verifies {
		return digest{}, false
	}
	return id.checkable()
}

func (s *Store) corrupt(path string) error {
	s.damaged.add(path)
	return fmt.Errorf("%w: %s does not match its hash", ErrCorrupt, s.backend.Location(path))
}

func (s *Store) get(ctx context.Context, id blockID) (data []byte, err error) {
	err = s.find(ctx, id, func(path string) error {
		if data, err = s.backend.Read(ctx, path, backend.MaxRead); err != nil {
			return err
		}
		if d, ok := s.checkable(id); ok && !s.verified.matches(id, d, data) {
			return s.corrupt(path)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// stat does not start with find, as each call that a system call returns through
// adds about 1% to a Has.
func (s *Store) stat(ctx context.Context, id blockID, ownPath string) (found string, info backend.Info, err error) {
	found = ownPath
	if info, err = s.backend.Stat(ctx, found); err == nil && !s.doubts(found, info) {
		return found, info, nil
	}
	confirm := func(err error) error {
		if err == nil && s.doubts(found, info) {
			info.Size, err = s.checkFile(ctx, id.withHash(), found)
		}
		return err
	}
	err = s.findOther(ctx, id, confirm(err), func(path string) (err error) {
		found = path
		info, err = s.backend.Stat(ctx, path)
		return confirm(err)
	})
	return found, info, err
}

// doubts an empty file too, which is what a power cut leaves of go-ds-flatfs's blocks.
func (s *Store) doubts(path string, info backend.Info) bool {
	return info.Size == 0 || s.damaged.has(path)
}

func present(statErr error) (bool, error) {
	if statErr == nil || errors.Is(statErr, ErrNotFound) || errors.Is(statErr, ErrCorrupt) {
		return statErr == nil, nil
	}
	return false, statErr
}

// checkFile hashes one of a block's files in constant memory.
func (s *Store) checkFile(ctx context.Context, id blockID, path string) (size int64, err error) {
	file, err := s.backend.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	if d, ok := s.checkable(id); ok {
		if matches, err := d.matchesStream(ctxio.Reader(ctx, file)); err != nil {
			return 0, s.readError(path, err)
		} else if !matches {
			return 0, s.corrupt(path)
		}
	}
	s.damaged.remove(path)
	return file.Size(), nil
}

func (s *Store) delete(ctx context.Context, id blockID) error {
	// Kubo's `repo verify --drop` deletes after any failed read, a cancelled one included.
	if err := cmp.Or(ctx.Err(), s.writable()); err != nil {
		return err
	}
	return s.remove(ctx, []blockID{id}, s.durability)
}

// judge serves recovery. It ignores SkipVerify: the crashed writer's unchecked
// values carry a seal of their own, and do not come here.
func (s *Store) judge(path string, r io.Reader) (whole bool, err error) {
	if id, err := s.layout.idOfPath(path); err == nil {
		if d, ok := id.checkable(); ok {
			return d.matchesStream(r)
		}
	}
	return true, nil
}
