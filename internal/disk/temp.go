package disk

import (
	"bytes"
	"context"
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
	size int64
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
	t := &temp{disk: d, name: tempFolder + "/" + name}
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
	t := &temp{disk: d}
	err := d.inFolder(folder, func() (err error) {
		t.file, err = d.fs.CreateUnnamed(folder, d.fileMode)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return d.createNamed(tempFolder)
	}
	return t, err
}

// fill writes the value and seals it if it is opaque. A named file is then
// closed. Errors of r are returned as they are.
func (t *temp) fill(ctx context.Context, r io.Reader, opaque bool) error {
	out := tempWriter{ctx: ctx, temp: t}
	if opaque {
		out.sum = xxh3.New()
	}
	var err error
	if inMemory, ok := r.(*bytes.Reader); ok {
		_, err = inMemory.WriteTo(&out)
	} else {
		chunk := chunks.Get().(*[chunkSize]byte)
		_, err = io.CopyBuffer(&out, struct{ io.Reader }{r}, chunk[:])
		chunks.Put(chunk)
	}
	if err == nil && opaque {
		t.unprovable = t.file.SetSeal(sealOf(out.sum)) != nil
	}
	if t.name == "" {
		return err
	}
	if err == nil && t.size >= chunkSize/4 {
		t.file.StartSync()
	}
	closeErr := t.file.Close() // where NFS reports a full disk
	t.file = nil
	if err != nil {
		return err
	}
	return t.disk.pathError("write", t.name, closeErr)
}

// sealOf is the checksum that stands in for the name of an opaque value.
func sealOf(sum *xxh3.Hasher) []byte { return sum.Sum(nil) }

type tempWriter struct {
	ctx  context.Context
	temp *temp
	sum  *xxh3.Hasher
}

func (w *tempWriter) Write(p []byte) (int, error) {
	t := w.temp
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := t.file.WriteAt(p, t.size)
	if w.sum != nil {
		_, _ = w.sum.Write(p[:n])
	}
	if t.size%startSyncEvery+int64(n) >= startSyncEvery {
		t.file.StartSync()
	}
	t.size += int64(n)
	return n, t.disk.pathError("write", t.name, err)
}

func (t *temp) sync() error {
	if t.name == "" {
		return t.file.Sync()
	}
	return t.disk.fs.SyncFile(t.name)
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
