package flatfs

import (
	"errors"

	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// These are returned unwrapped, as go-ds-flatfs returns them.
var (
	// ErrNotFound is [datastore.ErrNotFound]. It never stands for damage.
	ErrNotFound = datastore.ErrNotFound
	// ErrDatastoreExists is Create's answer when the same store is already there.
	ErrDatastoreExists = errors.New("datastore already exists")
	// ErrDatastoreDoesNotExist reports a missing directory.
	ErrDatastoreDoesNotExist = errors.New("datastore directory does not exist")
	// ErrShardingFileMissing reports a directory that has no marker and is not a plain CASL tree.
	ErrShardingFileMissing = errors.New("SHARDING file not found in datastore; if it holds blocks, `casl repair` rebuilds the file")
	// ErrClosed reports a call after Close.
	ErrClosed = backend.ErrClosed
)

// These are wrapped in the details. Test for them with [errors.Is].
var (
	// ErrInvalidKey reports a key or CID that the layout has no name for.
	ErrInvalidKey = layout.ErrInvalidKey
	// ErrInvalidCID reports text that is not a CID.
	ErrInvalidCID = layout.ErrInvalidCID
	// ErrCorrupt reports a stored block that does not match its hash. Putting it again heals it.
	ErrCorrupt = block.ErrCorrupt
	// ErrMismatch reports bytes that do not match the hash they were offered under.
	ErrMismatch = block.ErrMismatch
	// ErrCollision reports bytes that were not stored because the block is there with
	// other bytes, and its hash is too weak, or cannot be computed, to tell which are right.
	ErrCollision = errors.New("different bytes have the same hash")
	// ErrUnverifiable reports a hash function that cannot be computed here, or a
	// match with a digest that is too short to prove anything.
	ErrUnverifiable = block.ErrUnverifiable
	// ErrWeakHash reports a hash that is broken, not cryptographic or too short.
	ErrWeakHash = block.ErrWeakHash
	// ErrBadMarker reports a SHARDING or CASL.json file that cannot be understood.
	ErrBadMarker = layout.ErrBadMarker
	// ErrMixedLayouts reports a directory with the markers or names of two layouts.
	ErrMixedLayouts = layout.ErrMixedLayouts
	// ErrWrongLayout reports a store in another layout than the one asked for, or one that only `casl convert` reads.
	ErrWrongLayout = errors.New("wrong layout")
	// ErrConverting reports a store whose conversion is unfinished.
	ErrConverting = layout.ErrConverting
	// ErrReadOnly reports a write to a read-only store or medium.
	ErrReadOnly = backend.ErrReadOnly
	// ErrTooLarge reports a block of 2 GiB or more, which only [Store.Open] can read.
	ErrTooLarge = backend.ErrTooLarge
	// ErrBusy reports a conflict with [Options.Exclusive].
	ErrBusy = backend.ErrBusy
)
