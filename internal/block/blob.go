package block

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"

	"github.com/multiformats/go-multihash"
	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// maxBuffered is the largest block that Open reads once, into memory.
const maxBuffered = 4 << 20

// Open is Read for a file of any size. The whole file is checked first.
func (c *Checker) Open(ctx context.Context, path string, hash []byte) (backend.File, error) {
	file, err := c.backend.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	d, ok := c.digest(hash)
	if !ok {
		return file, nil
	}
	if file.Size() > maxBuffered {
		blob := &largeBlob{ctx: ctx, checker: c, path: path, file: file, seed: rand.Uint64(), buf: NewBuffer(), loaded: -1}
		if err := blob.verify(d); err != nil {
			_ = blob.Close()
			return nil, err
		}
		return blob, nil
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, file.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, readError(c.backend, path, err)
	}
	if !c.verified.matches(hash, d, data) {
		return nil, c.corrupt(path)
	}
	return smallBlob{bytes.NewReader(data)}, nil
}

type smallBlob struct{ *bytes.Reader }

func (smallBlob) Close() error { return nil }

// largeBlob gives out only chunks whose checksums were taken during verification.
type largeBlob struct {
	ctx     context.Context
	checker *Checker
	path    string
	file    backend.File
	seed    uint64
	sums    []uint64 // of each chunk

	offset int64
	buf    *Buffer // nil once closed
	chunk  []byte  // in buf
	loaded int64   // which chunk, or -1
}

func (b *largeBlob) verify(d Digest) error {
	if d.code == multihash.IDENTITY { // no name is that long, and its hasher would keep every byte
		return b.checker.corrupt(b.path)
	}
	hasher := d.newHasher()
	for index := int64(0); index*BufferSize < b.Size(); index++ {
		if err := b.load(index); err != nil {
			return err
		}
		_, _ = hasher.Write(b.chunk)
		b.sums = append(b.sums, xxh3.HashSeed(b.chunk, b.seed))
	}
	if !d.matchesSum(hasher) {
		return b.checker.corrupt(b.path)
	}
	return nil
}

func (b *largeBlob) load(index int64) error {
	b.loaded, b.chunk = -1, b.buf[:min(BufferSize, b.Size()-index*BufferSize)]
	_, err := b.file.Seek(index*BufferSize, io.SeekStart)
	if err == nil {
		_, err = io.ReadFull(ctxio.Reader(b.ctx, b.file), b.chunk)
	}
	if err != nil {
		return readError(b.checker.backend, b.path, err)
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
	if index := b.offset / BufferSize; index != b.loaded {
		if err := b.load(index); err != nil {
			return nil, err
		}
		if b.sums[index] != xxh3.HashSeed(b.chunk, b.seed) {
			return nil, b.checker.corrupt(b.path)
		}
		b.loaded = index
	}
	return b.chunk[b.offset%BufferSize:], nil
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
	b.buf.Release()
	b.buf, b.chunk = nil, nil
	return b.file.Close()
}
