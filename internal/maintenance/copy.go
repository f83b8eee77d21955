package maintenance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// inMemory is the largest file that is written without being staged.
const inMemory = 512 << 10

// Copy durably copies a file, over whatever file has the name. If c is defined
// and the bytes do not match it, Copy fails with [flatfs.ErrMismatch] instead.
func Copy(ctx context.Context, source backend.Backend, from string, target backend.Backend, to string, c cid.Cid) error {
	file, err := source.Open(ctx, from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	value, err := Receive(ctx, target, file, file.Size())
	if err != nil {
		return fmt.Errorf("copy %s: %w", source.Location(from), err)
	}
	defer value.Discard()
	if c.Defined() {
		if err := value.Verify(c); err != nil && !errors.Is(err, flatfs.ErrUnverifiable) {
			return err
		}
	}
	return value.WriteTo(ctx, target, to)
}

// Value is some bytes on their way into a back end: in memory, or else staged there.
type Value struct {
	Data   []byte
	staged backend.Staged
}

// Receive takes in a value of a known size, in bounded memory. Discard it afterwards.
func Receive(ctx context.Context, b backend.Backend, r io.Reader, size int64) (v Value, err error) {
	if size > inMemory {
		v.staged, err = b.Stage(ctx, r, false)
		return v, err
	}
	v.Data = make([]byte, size)
	_, err = io.ReadFull(r, v.Data)
	return v, err
}

// Verify is [Match].
func (v Value) Verify(c cid.Cid) error {
	if v.staged == nil {
		return Match(c, bytes.NewReader(v.Data))
	}
	file, err := v.staged.Open()
	if err != nil {
		return err
	}
	return errors.Join(Match(c, file), file.Close())
}

// WriteTo makes the value durable before it has its name, so recovery never judges it.
func (v Value) WriteTo(ctx context.Context, b backend.Backend, path string) error {
	return b.Write(ctx, []backend.Write{{Paths: []string{path}, Data: v.Data, Staged: v.staged}}, backend.Sync)
}

// Discard frees the value.
func (v Value) Discard() {
	if v.staged != nil {
		v.staged.Discard()
	}
}
