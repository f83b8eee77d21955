package flatfs

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/backend"
)

// Datastore is a [Store] as a go-datastore.
//
// A key is a slash and 1 to 250 of the characters A-Z 0-9 + - _ =. One that is a
// multihash in canonical base32, as Kubo's are, takes only the value with that
// hash. Any other is stored unchecked, and its last write wins; the CASL layout
// has no name for those. Reads and deletes take an invalid key for absent.
type Datastore struct {
	byKey
}

var (
	_ datastore.Batching            = (*Datastore)(nil)
	_ datastore.PersistentDatastore = (*Datastore)(nil)
	_ datastore.CheckedDatastore    = (*Datastore)(nil)
	_ datastore.ScrubbedDatastore   = (*Datastore)(nil)
)

// Datastore is a view of the same store. Closing either closes both.
func (s *Store) Datastore() *Datastore { return &Datastore{byKey{s, s}} }

// Create makes an empty FlatFS store in a missing or empty directory. It returns
// [ErrDatastoreExists] if a store with that shard function is there.
func Create(path string, shard *ShardIdV1) error {
	s, err := createOrOpen(path, shard, false)
	if err != nil {
		return err
	}
	if err := s.Close(); err != nil || s.created {
		return err
	}
	return ErrDatastoreExists
}

// Open opens a store of either layout. See [Options.Sync] for sync, and
// [OpenStore] for other options.
func Open(path string, sync bool) (*Datastore, error) {
	s, err := OpenStore(context.Background(), path, Options{Sync: sync})
	if err != nil {
		return nil, err
	}
	return s.Datastore(), nil
}

// CreateOrOpen is Create, if need be, and Open.
func CreateOrOpen(path string, shard *ShardIdV1, sync bool) (*Datastore, error) {
	s, err := createOrOpen(path, shard, sync)
	if err != nil {
		return nil, err
	}
	return s.Datastore(), nil
}

func createOrOpen(path string, shard *ShardIdV1, sync bool) (*Store, error) {
	if shard == nil {
		return nil, errors.New("no shard function given")
	}
	wanted := Layout{Format: FlatFS, Shard: shard}
	return OpenStore(context.Background(), path, Options{Create: true, Layout: wanted, Sync: sync, asFlatFS: true})
}

// Store is a view of the same store by CID.
func (d *Datastore) Store() *Store { return d.store }

// ShardStr is the identifier of the store's shard function.
func (d *Datastore) ShardStr() string { return d.store.Layout().Shard.String() }

// Batch starts a [Batch]. The result is also a [BatchReader] and a [DiscardableBatch].
func (d *Datastore) Batch(context.Context) (datastore.Batch, error) {
	b := d.store.NewBatch()
	return keyBatch{byKey{d.store, b}, b}, nil
}

// Sync is [Store.Sync], whatever the prefix.
func (d *Datastore) Sync(ctx context.Context, _ datastore.Key) error { return d.store.Sync(ctx) }

// DiskUsage is [Store.Usage].
func (d *Datastore) DiskUsage(ctx context.Context) (uint64, error) {
	usage, err := d.store.Usage(ctx)
	return uint64(usage.Bytes), err
}

// Check is [Store.Check].
func (d *Datastore) Check(ctx context.Context) error { return d.store.Check(ctx) }

// Scrub is [Store.Scrub].
func (d *Datastore) Scrub(ctx context.Context) error { return d.store.Scrub(ctx) }

// Close is [Store.Close].
func (d *Datastore) Close() error { return d.store.Close() }

// byKey is the calls that a datastore and its batches share.
type byKey writer

// Put stores a value. It fails with [ErrInvalidKey], [ErrMismatch] or
// [ErrCollision]. In CASL a new block gets the raw codec's name.
func (k byKey) Put(ctx context.Context, key datastore.Key, value []byte) error {
	id, err := k.store.namer.FromKey(key)
	if err != nil {
		return err
	}
	return writer(k).putID(ctx, id, value)
}

// Delete removes a value, in CASL under every codec.
func (k byKey) Delete(ctx context.Context, key datastore.Key) error {
	id, err := k.store.namer.FromKey(key)
	if err != nil {
		return nil //nolint:nilerr // it cannot be there
	}
	return k.target.delete(ctx, id)
}

// Get returns a value, verified. It fails with [ErrNotFound] or [ErrCorrupt].
func (k byKey) Get(ctx context.Context, key datastore.Key) ([]byte, error) {
	id, err := k.store.namer.FromKey(key)
	if err != nil {
		return nil, ErrNotFound
	}
	return k.target.get(ctx, id)
}

// Has is [Store.Has] by key.
func (k byKey) Has(ctx context.Context, key datastore.Key) (bool, error) {
	path, err := k.store.namer.KeyPath(key)
	if err != nil {
		return false, nil //nolint:nilerr // it cannot be there
	}
	_, _, err = k.target.stat(ctx, path)
	return present(err)
}

// GetSize is [Store.Size] by key. With an error the size is -1.
func (k byKey) GetSize(ctx context.Context, key datastore.Key) (int, error) {
	path, err := k.store.namer.KeyPath(key)
	if err != nil {
		return -1, ErrNotFound
	}
	_, info, err := k.target.stat(ctx, path)
	return intSize(info.Size, err)
}

func intSize(size int64, err error) (int, error) {
	if err != nil {
		return -1, err
	}
	if size > math.MaxInt {
		return -1, fmt.Errorf("%w: %d bytes", backend.ErrTooLarge, size)
	}
	return int(size), nil
}

// BatchReader is a batch whose reads see its own writes.
type BatchReader interface {
	datastore.Batch
	datastore.Read
}

// DiscardableBatch is a batch that can be emptied without effect.
type DiscardableBatch interface {
	datastore.Batch
	Discard(ctx context.Context) error
}

// keyBatch is a Batch by key.
type keyBatch struct {
	byKey
	batch *Batch
}

var (
	_ BatchReader      = keyBatch{}
	_ DiscardableBatch = keyBatch{}
)

func (b keyBatch) Commit(ctx context.Context) error { return b.batch.Commit(ctx) }

func (b keyBatch) Discard(context.Context) error {
	b.batch.Discard()
	return nil
}
