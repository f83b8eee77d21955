package block

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// BufferSize is the unit in which streams are read and batches are buffered.
const BufferSize = 1 << 20

// Buffer is a pooled buffer.
type Buffer [BufferSize]byte

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer takes a buffer from the pool. It is not zeroed.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Release gives the buffer back. Nothing may refer to it afterwards.
func (b *Buffer) Release() { buffers.Put(b) }

// Value is a block's bytes on their way into a back end: in memory, or staged there.
type Value struct {
	Data   []byte
	Staged backend.Staged
}

// StageFunc is [backend.Backend.Stage].
type StageFunc func(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error)

// Receive reads r to its end in constant memory, and stages it unless it is short.
// use must not keep the value's Data, and must see to it that the value is discarded.
func Receive(ctx context.Context, r io.Reader, stage StageFunc, unverifiable bool, use func(Value) error) error {
	buf := NewBuffer()
	defer buf.Release()
	// io.ReadFull would hide a source's own ErrUnexpectedEOF.
	for n := 0; n < len(buf); {
		read, err := ctxio.Reader(ctx, r).Read(buf[n:])
		n += read
		if err == io.EOF { // A wrapped EOF comes from a source that was cut short.
			return use(Value{Data: buf[:n]})
		} else if err != nil {
			return err
		}
	}
	staged, err := stage(ctx, io.MultiReader(bytes.NewReader(buf[:]), r), unverifiable)
	if err != nil {
		return err
	}
	return use(Value{Staged: staged})
}

// Size is the number of bytes.
func (v Value) Size() int64 {
	if v.Staged != nil {
		return v.Staged.Size()
	}
	return int64(len(v.Data))
}

// Discard frees a staged value.
func (v Value) Discard() {
	if v.Staged != nil {
		v.Staged.Discard()
	}
}

func (v Value) read(use func(io.Reader) error) error {
	if v.Staged == nil {
		return use(bytes.NewReader(v.Data))
	}
	file, err := v.Staged.Open()
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// Bytes returns a copy of the value.
func (v Value) Bytes() ([]byte, error) {
	if v.Size() > backend.MaxRead {
		return nil, backend.ErrTooLarge
	}
	data := make([]byte, v.Size())
	return data, v.read(func(r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
}

// Match is [Match] for the value.
func (v Value) Match(c cid.Cid) error {
	return v.read(func(r io.Reader) error { return Match(c, r) })
}

// Fingerprint is that of the value.
func (v Value) Fingerprint() (fingerprint Fingerprint, err error) {
	err = v.read(func(r io.Reader) (err error) {
		fingerprint, err = FingerprintOf(r)
		return err
	})
	return fingerprint, err
}

// WriteTo makes the value durable before it has its name, so recovery never has to check it.
func (v Value) WriteTo(ctx context.Context, b backend.Backend, path string) error {
	return b.Write(ctx, []backend.Write{{Paths: []string{path}, Data: v.Data, Staged: v.Staged}}, backend.Sync)
}

// Copy durably copies a file, over whatever file has the name. If c is defined
// and the bytes do not match it, Copy fails with [ErrMismatch] instead.
func Copy(ctx context.Context, source backend.Backend, from string, target backend.Backend, to string, c cid.Cid) error {
	file, err := source.Open(ctx, from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	received := false
	err = Receive(ctx, file, target.Stage, false, func(v Value) error {
		defer v.Discard()
		received = true
		if v.Size() < file.Size() {
			return readError(source, from, io.ErrUnexpectedEOF)
		}
		if err := v.Match(c); err != nil && !errors.Is(err, ErrUnverifiable) {
			return err
		}
		return v.WriteTo(ctx, target, to)
	})
	if !received {
		return fmt.Errorf("copy %s: %w", source.Location(from), err)
	}
	return err
}
