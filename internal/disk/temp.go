package disk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/journal"
)

const (
	chunkSize = 256 << 10
	// A long stream is pushed to the drive as it goes, so that little is left for the flush.
	startSyncEvery = 8 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// temp is a value on disk that no reader sees yet: either an open file with no
// name, or a closed one with a temporary name.
type temp struct {
	commit.Temp
	disk *Disk
	// lacksChecksum means that recovery could not tell whether the file is whole.
	lacksChecksum bool
	gone          atomic.Bool
}

func (d *Disk) createNamed(dir string) (*temp, error) {
	name, err := d.journal.TempName()
	if err != nil {
		return nil, err
	}
	if dir != backend.TempDir {
		name = "." + name
	}
	t := &temp{disk: d, Temp: commit.Temp{Dir: dir, Name: dir + "/" + name}}
	err = d.inDir(dir, func() (err error) {
		t.File, err = d.tree.Create(t.Name, d.tree.FileMode)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// createUnnamed makes the file where it will live, so that a directory on another
// mount is no special case. It falls back to a named file.
func (d *Disk) createUnnamed(dir string) (*temp, error) {
	t := &temp{disk: d, Temp: commit.Temp{Dir: dir}}
	err := d.inDir(dir, func() (err error) {
		t.File, err = d.tree.CreateUnnamed(dir, d.tree.FileMode)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return d.createNamed(backend.TempDir)
	} else if err != nil {
		return nil, err
	}
	return t, nil
}

// fillBytes writes the value, and finishes the temp.
func (t *temp) fillBytes(data []byte, unverifiable bool) error {
	var checksum []byte
	if unverifiable {
		checksum = journal.Checksum(data)
	}
	return t.finish(checksum, t.append(data))
}

// fill is fillBytes for a stream. Errors of r are returned as they are.
func (t *temp) fill(ctx context.Context, r io.Reader, unverifiable bool) error {
	if inMemory, ok := r.(*bytes.Reader); ok && !unverifiable {
		_, err := inMemory.WriteTo(tempWriter{ctx, t})
		return t.finish(nil, err)
	}
	sum := journal.NewChecksum()
	if unverifiable {
		r = io.TeeReader(r, sum)
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	_, err := io.CopyBuffer(tempWriter{ctx, t}, struct{ io.Reader }{r}, chunk[:])
	if !unverifiable {
		return t.finish(nil, err)
	}
	return t.finish(sum.Sum(nil), err)
}

type tempWriter struct {
	ctx  context.Context
	temp *temp
}

func (w tempWriter) Write(p []byte) (int, error) {
	if err := cmp.Or(w.ctx.Err(), w.temp.append(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (t *temp) append(p []byte) error {
	if _, err := t.File.WriteAt(p, t.Size); err != nil {
		return t.disk.tree.PathError("write", t.Name, err)
	}
	if t.Size%startSyncEvery+int64(len(p)) >= startSyncEvery {
		t.File.StartSync()
	}
	t.Size += int64(len(p))
	return nil
}

// finish sets the checksum attribute, if any, and closes a named file, also after an error.
func (t *temp) finish(checksum []byte, err error) error {
	if err == nil && checksum != nil {
		t.lacksChecksum = t.File.SetChecksum(checksum) != nil
	}
	if t.Name == "" {
		return err
	}
	if err == nil && t.Size >= chunkSize/4 {
		t.File.StartSync()
	}
	closeErr := t.File.Close() // where NFS reports a full disk
	t.File = nil
	return cmp.Or(err, t.disk.tree.PathError("write", t.Name, closeErr))
}

// touch dates the value from now. It comes just before the name, so that a
// collector never sees a new block with the time at which its wait began.
func (t *temp) touch() error {
	if t.Name == "" {
		return t.File.Touch()
	}
	return t.disk.tree.Touch(t.Name)
}

// release frees whatever is left, whether or not the value was published.
func (t *temp) release() {
	switch {
	case t.gone.Swap(true):
	case t.Name == "":
		_ = t.File.Close()
	default:
		_ = t.disk.tree.Remove(t.Name) // or else at the end of the session
	}
}
