package flatfs

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// Store is a block store addressed by CID. It is safe for concurrent use.
//
// A block is found by its multihash: a CIDv0, its CIDv1 and the raw CID are one
// block. A CID that the layout has no name for is absent to reads and
// [ErrInvalidKey] to puts.
type Store struct {
	writer
	backend    backend.Backend
	traits     backend.Traits
	usage      usageFunc
	namer      layout.Namer
	names      blockNames
	checker    *block.Checker
	durability backend.Durability
	created    bool
	marked     bool // when it was opened
	readOnly   bool

	// closed ends the queries that callers have left open.
	closed     context.Context
	markClosed context.CancelFunc

	// A put that may collide holds its block's lock. These come before the locks in names.
	collisionLocks [lockCount]sync.Mutex
}

// Layout is the store's layout, with its defaults filled in.
func (s *Store) Layout() Layout { return s.namer.Layout() }

// Created says whether opening the store made it.
func (s *Store) Created() bool { return s.created }

// Backend is for tools that work on files rather than blocks. It checks no hash.
func (s *Store) Backend() backend.Backend { return s.backend }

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

func (s *Store) delete(ctx context.Context, id layout.ID) error {
	// Kubo's `repo verify --drop` deletes after any failed read, a cancelled one included.
	if err := cmp.Or(ctx.Err(), s.writable()); err != nil {
		return err
	}
	return s.names.remove(ctx, []layout.ID{id}, s.durability)
}
