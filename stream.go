package flatfs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// maxBuffered is the largest block that Open reads once, into memory.
const maxBuffered = 4 << 20

// Blob is an open block. It is for one goroutine.
type Blob interface {
	io.ReadSeekCloser
	Size() int64
}

// Open returns a block of any size as a stream. The whole block is verified
// first, so damage fails here with [ErrCorrupt] and no byte of it is given out.
// A large block is thus read twice; should it change in between, Read fails
// before the first wrong byte.
func (s *Store) Open(ctx context.Context, c cid.Cid) (blob Blob, err error) {
	id, err := s.layout.idOfCID(c)
	if err != nil {
		return nil, ErrNotFound
	}
	err = s.find(ctx, id, func(path string) error {
		blob, err = s.openFile(ctx, id, path)
		return err
	})
	return blob, err
}

func (s *Store) openFile(ctx context.Context, id blockID, path string) (Blob, error) {
	file, err := s.backend.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	d, ok := s.checkable(id)
	if !ok {
		return file, nil
	}
	if file.Size() > maxBuffered {
		blob := &largeBlob{ctx: ctx, store: s, path: path, file: file, sums: newChunkSums(), buf: slabs.Get().(*slab), loaded: -1}
		if err := blob.verify(d); err != nil {
			_ = blob.Close()
			return nil, err
		}
		return blob, nil
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, file.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, s.readError(path, err)
	}
	if !s.verified.matches(id, d, data) {
		return nil, s.corrupt(path)
	}
	return smallBlob{bytes.NewReader(data)}, nil
}

func (s *Store) readError(path string, err error) error {
	if err == io.EOF { //nolint:errorlint // io.ReadFull returns it bare
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read %s: %w", s.backend.Location(path), err)
}

type smallBlob struct{ *bytes.Reader }

func (smallBlob) Close() error { return nil }

// largeBlob gives out only chunks whose checksums were taken during verification.
type largeBlob struct {
	ctx   context.Context
	store *Store
	path  string
	file  backend.File
	sums  chunkSums

	offset int64
	buf    *slab  // nil once closed
	chunk  []byte // in buf
	loaded int64  // which chunk, or -1
}

func (b *largeBlob) verify(d digest) error {
	if d.code == multihash.IDENTITY { // no name is that long, and its hasher would keep every byte
		return b.store.corrupt(b.path)
	}
	hasher := d.newHasher()
	for index := int64(0); index*slabSize < b.Size(); index++ {
		if err := b.load(index); err != nil {
			return err
		}
		_, _ = hasher.Write(b.chunk)
		b.sums.add(b.chunk)
	}
	if !d.matchesSum(hasher) {
		return b.store.corrupt(b.path)
	}
	return nil
}

func (b *largeBlob) load(index int64) error {
	b.loaded, b.chunk = -1, b.buf[:min(slabSize, b.Size()-index*slabSize)]
	_, err := b.file.Seek(index*slabSize, io.SeekStart)
	if err == nil {
		_, err = io.ReadFull(ctxio.Reader(b.ctx, b.file), b.chunk)
	}
	if err != nil {
		return b.store.readError(b.path, err)
	}
	return nil
}

// rest is what is left of the chunk at the offset.
func (b *largeBlob) rest() ([]byte, error) {
	if b.buf == nil {
		return nil, fs.ErrClosed
	}
	if b.offset >= b.Size() {
		return nil, io.EOF
	}
	if index := b.offset / slabSize; index != b.loaded {
		if err := b.load(index); err != nil {
			return nil, err
		}
		if !b.sums.matches(index, b.chunk) {
			return nil, b.store.corrupt(b.path)
		}
		b.loaded = index
	}
	return b.chunk[b.offset%slabSize:], nil
}

func (b *largeBlob) Read(p []byte) (int, error) {
	rest, err := b.rest()
	n := copy(p, rest)
	b.offset += int64(n)
	return n, err
}

// WriteTo spares io.Copy a buffer.
func (b *largeBlob) WriteTo(w io.Writer) (written int64, err error) {
	for b.offset < b.Size() {
		rest, err := b.rest()
		if err != nil {
			return written, err
		}
		n, err := w.Write(rest)
		b.offset += int64(n)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, nil
}

func (b *largeBlob) Seek(offset int64, whence int) (int64, error) {
	position := io.NewSectionReader(nil, 0, b.Size()) // for its arithmetic only
	_, _ = position.Seek(b.offset, io.SeekStart)
	offset, err := position.Seek(offset, whence)
	if err == nil {
		b.offset = offset
	}
	return offset, err
}

func (b *largeBlob) Size() int64 { return b.file.Size() }

func (b *largeBlob) Close() error {
	if b.buf == nil {
		return fs.ErrClosed
	}
	slabs.Put(b.buf)
	b.buf, b.chunk = nil, nil
	return b.file.Close()
}
