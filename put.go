package flatfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
	"github.com/multiformats/go-varint"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/ctxio"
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
	switch {
	case r.codec > varint.MaxValueUvarint63:
		return r, nil, fmt.Errorf("codec %#x does not fit in a CID", r.codec)
	case r.hash == multihash.SHA2_256:
		return r, sha256.New(), nil
	case r.hash == multihash.IDENTITY:
		return r, nil, errors.New("an identity CID holds its own data, and needs no store")
	}
	hasher, err := multihash.GetHasher(r.hash)
	if err != nil {
		return r, nil, fmt.Errorf("%w: %s cannot be computed here", ErrUnverifiable, hashName(r.hash))
	}
	if !block.CollisionResistant(r.hash, hasher.Size()) {
		return r, nil, fmt.Errorf("%w: %s could give different data one CID; use sha2-256 or blake3", ErrWeakHash, hashName(r.hash))
	}
	return r, hasher, nil
}

func (r cidRecipe) cid(hasher hash.Hash) cid.Cid {
	sum, _ := multihash.Encode(hasher.Sum(nil), r.hash) // never fails
	return cid.NewCidV1(r.codec, sum)
}

// value is a block's bytes on their way in: in memory, or staged in the back end.
type value struct {
	data   []byte
	staged backend.Staged
}

func (v value) size() int64 {
	if v.staged != nil {
		return v.staged.Size()
	}
	return int64(len(v.data))
}

func (v value) discard() {
	if v.staged != nil {
		v.staged.Discard()
	}
}

// sink is where checked values go: into the store, or into a batch.
type sink interface {
	// accept takes a staged value over, and does not keep data.
	accept(ctx context.Context, id blockID, v value) error
	// stage is the back end's.
	stage(ctx context.Context, r io.Reader, opaque bool) (backend.Staged, error)
}

// gate is the only way into a sink. It hashes every value once.
type gate struct {
	store *Store
	sink  sink
}

func (s *Store) gate() gate { return gate{s, s} }

// Put stores data and returns its CID. A block that is already there is not
// rewritten, unless it is damaged.
func (s *Store) Put(ctx context.Context, data []byte, opts ...PutOption) (cid.Cid, error) {
	return s.gate().put(ctx, data, opts)
}

// PutReader is Put for a stream of any size, in constant memory.
func (s *Store) PutReader(ctx context.Context, r io.Reader, opts ...PutOption) (cid.Cid, error) {
	return s.gate().putReader(ctx, r, opts)
}

// PutBlock stores data under a CID that it must match, or fails with [ErrMismatch].
// The CID may have any hash. If that is weak or cannot be computed, and the block is
// there with other bytes that are not damaged, it fails with [ErrCollision].
func (s *Store) PutBlock(ctx context.Context, c cid.Cid, data []byte) error {
	return s.gate().putBlock(ctx, c, data)
}

// PutBlockReader is PutBlock for a stream of any size, in constant memory.
func (s *Store) PutBlockReader(ctx context.Context, c cid.Cid, r io.Reader) error {
	return s.gate().putBlockReader(ctx, c, r)
}

func (g gate) put(ctx context.Context, data []byte, opts []PutOption) (cid.Cid, error) {
	recipe, hasher, err := newRecipe(opts)
	if err != nil {
		return cid.Undef, err
	}
	_, _ = hasher.Write(data)
	return g.acceptAs(ctx, recipe.cid(hasher), value{data: data})
}

func (g gate) putReader(ctx context.Context, r io.Reader, opts []PutOption) (c cid.Cid, err error) {
	recipe, hasher, err := newRecipe(opts)
	if err != nil {
		return cid.Undef, err
	}
	err = g.consume(ctx, io.TeeReader(r, hasher), false, func(v value) error {
		c, err = g.acceptAs(ctx, recipe.cid(hasher), v)
		return err
	})
	return c, err
}

func (g gate) acceptAs(ctx context.Context, c cid.Cid, v value) (cid.Cid, error) {
	id, err := g.store.layout.idOfCID(c)
	if err != nil {
		v.discard()
		return cid.Undef, err
	}
	if err := g.sink.accept(ctx, id, v); err != nil {
		return cid.Undef, err
	}
	return c, nil
}

func (g gate) putBlock(ctx context.Context, c cid.Cid, data []byte) error {
	id, err := g.store.layout.idOfCID(c)
	if err != nil {
		return err
	}
	return g.putID(ctx, id, data)
}

func (g gate) putID(ctx context.Context, id blockID, data []byte) error {
	if d, ok := g.store.checkable(id); ok {
		if !d.matches(data) {
			return fmt.Errorf("%w: %s", ErrMismatch, id.cid())
		}
		g.store.verified.remember(id, data) // Kubo reads a DAG back to pin it
	}
	return g.sink.accept(ctx, id, value{data: data})
}

func (g gate) putBlockReader(ctx context.Context, c cid.Cid, r io.Reader) error {
	id, err := g.store.layout.idOfCID(c)
	if err != nil {
		return err
	}
	var hasher hash.Hash
	d, checked := g.store.checkable(id)
	if checked {
		hasher = d.newHasher()
		r = io.TeeReader(d.bounded(r), hasher)
	}
	return g.consume(ctx, r, g.store.opaque(id), func(v value) error {
		if checked && !d.matchesSum(hasher) {
			v.discard()
			return fmt.Errorf("%w: %s", ErrMismatch, c)
		}
		return g.sink.accept(ctx, id, v)
	})
}

// consume reads r to its end: into memory if it is short, or else into the back end.
func (g gate) consume(ctx context.Context, r io.Reader, opaque bool, use func(value) error) error {
	if err := g.store.writable(); err != nil {
		return err
	}
	buf := slabs.Get().(*slab)
	defer slabs.Put(buf)
	// Not io.ReadFull, which hides a source's own ErrUnexpectedEOF.
	for n := 0; n < len(buf); {
		read, err := ctxio.Reader(ctx, r).Read(buf[n:])
		n += read
		if err == io.EOF { // a wrapped EOF is a source that was cut short
			return use(value{data: buf[:n]})
		} else if err != nil {
			return err
		}
	}
	staged, err := g.sink.stage(ctx, io.MultiReader(bytes.NewReader(buf[:]), r), opaque)
	if err != nil {
		return err
	}
	return use(value{staged: staged})
}

// opaque says that the block's name cannot prove its file to be whole.
func (s *Store) opaque(id blockID) bool {
	d, ok := s.checkable(id)
	return !ok || len(d.sum) < minChecksumSize
}

func (s *Store) stage(ctx context.Context, r io.Reader, opaque bool) (backend.Staged, error) {
	return s.backend.Stage(ctx, r, opaque)
}

func (s *Store) accept(ctx context.Context, id blockID, v value) error {
	defer v.discard()
	put, err := s.newPendingPut(id, v)
	if err != nil {
		return err
	}
	return s.write(ctx, []pendingPut{put})
}

// pendingPut is a checked value, and the codecs that it was put under.
type pendingPut struct {
	id     blockID
	codecs []uint64
	value
	// fingerprint is set if the block may collide, and isNew if it then has no file.
	fingerprint *block.Fingerprint
	isNew       bool
}

func (s *Store) newPendingPut(id blockID, v value) (put pendingPut, err error) {
	put = pendingPut{id: id, value: v}
	if id.hasCodec {
		put.codecs = []uint64{id.codec}
	}
	if s.mayCollide(id) {
		put.fingerprint, err = v.fingerprint()
	}
	return put, err
}

// write stores blocks that all differ.
func (s *Store) write(ctx context.Context, puts []pendingPut) error {
	if err := s.writable(); err != nil {
		return err
	}
	if slices.ContainsFunc(puts, func(put pendingPut) bool { return put.fingerprint != nil }) {
		return s.writeWithoutCollisions(ctx, slices.Clone(puts)) // the copy keeps other puts off the heap
	}
	return s.writeFiles(ctx, puts)
}

func (s *Store) writeFiles(ctx context.Context, puts []pendingPut) error {
	writes := make([]backend.Write, len(puts))
	for i, put := range puts {
		writes[i] = backend.Write{Data: put.data, Staged: put.staged, Unverifiable: s.opaque(put.id)}
		if put.isNew {
			writes[i].IfExists = backend.FailIfDifferent
		}
		if s.codecs == nil {
			writes[i].Paths = []string{s.layout.pathOf(put.id)}
		}
	}
	if s.codecs == nil {
		return s.backend.Write(ctx, writes, s.durability)
	}
	return s.writeAllNames(ctx, slices.Clone(puts), writes) // the copy keeps FlatFS's puts off the heap
}
