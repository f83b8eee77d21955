package disk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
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
	disk *Disk
	file sys.File
	name string
	// folder decides which file system it is on.
	folder string
	size   int64
	// unprovable means that recovery could not tell whether the file is whole.
	unprovable bool
	// flushError is set by the round that flushed it.
	flushError error
	gone       atomic.Bool
}

// Stage implements [backend.Backend].
func (d *Disk) Stage(ctx context.Context, r io.Reader, opaque bool) (backend.Staged, error) {
	if err := d.enterToChange(); err != nil {
		return nil, err
	}
	t, err := d.createNamed(tempFolder)
	d.leave() // Close must not wait for a slow reader
	if err != nil {
		return nil, d.pathError("write", tempFolder, err)
	}
	staged := stagedTemp{t}
	if err := t.fill(ctx, r, opaque); err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}

func (d *Disk) createNamed(folder string) (*temp, error) {
	name, err := d.newTempName()
	if err != nil {
		return nil, err
	}
	t := &temp{disk: d, folder: folder, name: tempFolder + "/" + name}
	if folder != tempFolder {
		t.name = folder + "/." + name
	}
	t.file, err = d.createIn(folder, t.name)
	return t, err
}

func (d *Disk) createIn(folder, path string) (file sys.File, err error) {
	err = d.inFolder(folder, func() (err error) {
		file, err = d.fs.Create(path, d.fileMode)
		return err
	})
	return file, err
}

// createUnnamed makes the file where it will live, so that a folder on another
// mount is no special case. It falls back to a named file.
func (d *Disk) createUnnamed(folder string) (*temp, error) {
	t := &temp{disk: d, folder: folder}
	err := d.inFolder(folder, func() (err error) {
		t.file, err = d.fs.CreateUnnamed(folder, d.fileMode)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return d.createNamed(tempFolder)
	}
	return t, err
}

// fillBytes writes the value, and finishes the temp.
func (t *temp) fillBytes(data []byte, opaque bool) error {
	var seal []byte
	if opaque {
		seal = sealOf(xxh3.Hash(data))
	}
	return t.finish(seal, t.append(data))
}

// fill is fillBytes for a stream. Errors of r are returned as they are.
func (t *temp) fill(ctx context.Context, r io.Reader, opaque bool) error {
	if inMemory, ok := r.(*bytes.Reader); ok && !opaque {
		_, err := inMemory.WriteTo(tempWriter{ctx, t})
		return t.finish(nil, err)
	}
	sum := xxh3.New()
	if opaque {
		r = io.TeeReader(r, sum)
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	_, err := io.CopyBuffer(tempWriter{ctx, t}, struct{ io.Reader }{r}, chunk[:])
	if !opaque {
		return t.finish(nil, err)
	}
	return t.finish(sealOf(sum.Sum64()), err)
}

// sealOf is the checksum that stands in for the name of an opaque value.
func sealOf(sum uint64) []byte { return binary.BigEndian.AppendUint64(nil, sum) }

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
	if _, err := t.file.WriteAt(p, t.size); err != nil {
		return t.disk.pathError("write", t.name, err)
	}
	if t.size%startSyncEvery+int64(len(p)) >= startSyncEvery {
		t.file.StartSync()
	}
	t.size += int64(len(p))
	return nil
}

// finish sets the seal, if any, and closes a named file, also after an error.
func (t *temp) finish(seal []byte, err error) error {
	if err == nil && seal != nil {
		t.unprovable = t.file.SetSeal(seal) != nil
	}
	if t.name == "" {
		return err
	}
	if err == nil && t.size >= chunkSize/4 {
		t.file.StartSync()
	}
	closeErr := t.file.Close() // where NFS reports a full disk
	t.file = nil
	return cmp.Or(err, t.disk.pathError("write", t.name, closeErr))
}

func (t *temp) sync() error {
	if t.name == "" {
		return t.file.Sync()
	}
	return t.disk.fs.SyncFile(t.name)
}

// touch dates the value from now. It comes just before the name, so that a
// collector never sees a new block with the time at which its wait began.
func (t *temp) touch() error {
	if t.name == "" {
		return t.file.Touch()
	}
	return t.disk.fs.Touch(t.name)
}

// release frees whatever is left, whether or not the value was published.
func (t *temp) release() {
	switch {
	case t.gone.Swap(true):
	case t.name == "":
		_ = t.file.Close()
	default:
		_ = t.disk.fs.Remove(t.name) // or else at the end of the session
	}
}

// stagedTemp is a temp in a caller's hands, where it can outlive the Disk.
type stagedTemp struct{ *temp }

func (s stagedTemp) Size() int64 { return s.size }

func (s stagedTemp) Open() (backend.File, error) {
	file, err := s.disk.Open(context.Background(), s.name)
	if errors.Is(err, backend.ErrNotFound) {
		return nil, s.disk.pathError("read", s.name, errStagedGone)
	}
	return file, err
}

var errStagedGone = errors.New("the staged value was discarded, or removed by another program")

func (s stagedTemp) Discard() {
	if !s.gone.Load() && s.disk.enter() == nil {
		defer s.disk.leave()
		s.release()
	}
}
