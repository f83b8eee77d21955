package flatfs

import (
	"context"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
	"github.com/multiformats/go-varint"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// PutOption chooses the CID that a put makes. The default is raw and sha2-256.
type PutOption func(*cidRecipe)

// WithCodec labels the block with a multicodec, such as [cid.DagCBOR]. The bytes
// are not parsed. A CASL store with too many rare codecs gives the file the raw name.
func WithCodec(codec uint64) PutOption { return func(r *cidRecipe) { r.codec = codec } }

// WithHash picks a multihash function, such as [multihash.BLAKE3]. It must be of the
// SHA-2, SHA-3, Keccak or BLAKE families, with 224 bits or more, or the put fails with [ErrWeakHash].
func WithHash(code uint64) PutOption { return func(r *cidRecipe) { r.hash = code } }

type cidRecipe struct{ codec, hash uint64 }

func newRecipe(opts []PutOption) (cidRecipe, hash.Hash, error) {
	r := cidRecipe{codec: cid.Raw, hash: multihash.SHA2_256}
	for _, opt := range opts {
		opt(&r)
	}
	if r.codec > varint.MaxValueUvarint63 {
		return r, nil, fmt.Errorf("codec %#x does not fit in a CID", r.codec)
	}
	hasher, err := block.NewHasher(r.hash)
	return r, hasher, err
}

func (r cidRecipe) cid(hasher hash.Hash) cid.Cid {
	sum, _ := multihash.Encode(hasher.Sum(nil), r.hash) // never fails
	return cid.NewCidV1(r.codec, sum)
}

// target is a store, or a batch in front of one. Its methods take IDs and values that have been checked.
type target interface {
	get(ctx context.Context, id layout.ID) ([]byte, error)
	stat(ctx context.Context, own string) (found string, _ backend.Info, _ error)
	// accept takes a staged value over, and does not keep the value's Data.
	accept(ctx context.Context, id layout.ID, v block.Value) error
	stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error)
	delete(ctx context.Context, id layout.ID) error
}

// writer is the writes that a [Store] and a [Batch] share. It hashes each value
// once, and passes it on only if it may be stored.
type writer struct {
	store  *Store
	target target
}

// Put stores data and returns its CID. A block that is already there is not
// rewritten, unless it is damaged.
func (w writer) Put(ctx context.Context, data []byte, opts ...PutOption) (cid.Cid, error) {
	recipe, hasher, err := newRecipe(opts)
	if err != nil {
		return cid.Undef, err
	}
	_, _ = hasher.Write(data)
	return w.acceptAs(ctx, recipe.cid(hasher), block.Value{Data: data})
}

// PutReader is Put for a stream of any size, in constant memory.
func (w writer) PutReader(ctx context.Context, r io.Reader, opts ...PutOption) (c cid.Cid, err error) {
	recipe, hasher, err := newRecipe(opts)
	if err != nil {
		return cid.Undef, err
	}
	err = w.receive(ctx, io.TeeReader(r, hasher), false, func(v block.Value) error {
		c, err = w.acceptAs(ctx, recipe.cid(hasher), v)
		return err
	})
	return c, err
}

func (w writer) acceptAs(ctx context.Context, c cid.Cid, v block.Value) (cid.Cid, error) {
	id, err := w.store.namer.FromCID(c)
	if err != nil {
		v.Discard()
		return cid.Undef, err
	}
	if err := w.target.accept(ctx, id, v); err != nil {
		return cid.Undef, err
	}
	return c, nil
}

// PutBlock stores data under a CID that it must match, or fails with [ErrMismatch].
// The CID may have any hash. If that is weak or cannot be computed, and the block is
// there with other bytes that are not damaged, it fails with [ErrCollision].
func (w writer) PutBlock(ctx context.Context, c cid.Cid, data []byte) error {
	id, err := w.store.namer.FromCID(c)
	if err != nil {
		return err
	}
	return w.putID(ctx, id, data)
}

func (w writer) putID(ctx context.Context, id layout.ID, data []byte) error {
	if !w.store.checker.Accepts(id.Hash, data) {
		return fmt.Errorf("%w: %s", ErrMismatch, id.CID())
	}
	return w.target.accept(ctx, id, block.Value{Data: data})
}

// PutBlockReader is PutBlock for a stream of any size, in constant memory.
func (w writer) PutBlockReader(ctx context.Context, c cid.Cid, r io.Reader) error {
	id, err := w.store.namer.FromCID(c)
	if err != nil {
		return err
	}
	r, accepted := w.store.checker.AcceptsStream(id.Hash, r)
	return w.receive(ctx, r, w.store.checker.Unverifiable(id.Hash), func(v block.Value) error {
		if !accepted() {
			v.Discard()
			return fmt.Errorf("%w: %s", ErrMismatch, c)
		}
		return w.target.accept(ctx, id, v)
	})
}

func (w writer) receive(ctx context.Context, r io.Reader, unverifiable bool, use func(block.Value) error) error {
	if err := w.store.writable(); err != nil {
		return err
	}
	return block.Receive(ctx, r, w.target.stage, unverifiable, use)
}

// Delete removes a block, under every codec. An absent block is no error.
func (w writer) Delete(ctx context.Context, c cid.Cid) error {
	id, err := w.store.namer.FromCID(c)
	if err != nil {
		return nil //nolint:nilerr // it cannot be there
	}
	return w.target.delete(ctx, id)
}

func (s *Store) stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	return s.backend.Stage(ctx, r, unverifiable)
}

func (s *Store) accept(ctx context.Context, id layout.ID, v block.Value) error {
	defer v.Discard()
	put, err := s.newPendingPut(id, v)
	if err != nil {
		return err
	}
	return s.write(ctx, []pendingPut{put})
}

// pendingPut is a checked value, and the codecs that it was put under.
type pendingPut struct {
	id     layout.ID
	codecs []uint64
	block.Value
	unverifiable bool
	// fingerprint is set if the block may collide, and isNew if it then has no file.
	fingerprint *block.Fingerprint
	isNew       bool
}

func (s *Store) newPendingPut(id layout.ID, v block.Value) (put pendingPut, err error) {
	put = pendingPut{id: id, Value: v, unverifiable: s.checker.Unverifiable(id.Hash)}
	if id.HasCodec {
		put.codecs = []uint64{id.Codec}
	}
	if s.checker.MayCollide(id.Hash) {
		put.fingerprint = new(block.Fingerprint)
		*put.fingerprint, err = v.Fingerprint()
	}
	return put, err
}

// write stores blocks that all differ.
func (s *Store) write(ctx context.Context, puts []pendingPut) error {
	if err := s.writable(); err != nil {
		return err
	}
	if slices.ContainsFunc(puts, func(put pendingPut) bool { return put.fingerprint != nil }) {
		return s.writeWithoutCollisions(ctx, puts)
	}
	return s.writeFiles(ctx, puts)
}

func (s *Store) writeFiles(ctx context.Context, puts []pendingPut) error {
	writes := make([]backend.Write, len(puts))
	for i, put := range puts {
		writes[i] = backend.Write{Data: put.Data, Staged: put.Staged, Unverifiable: put.unverifiable}
		if put.isNew {
			writes[i].IfExists = backend.FailIfDifferent
		}
	}
	return s.names.write(ctx, puts, writes, s.durability)
}
