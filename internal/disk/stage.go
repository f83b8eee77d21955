package disk

import (
	"context"
	"errors"
	"io"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Stage implements [backend.Backend].
func (d *Disk) Stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	if err := d.enterToChange(); err != nil {
		return nil, err
	}
	t, err := d.createNamed(backend.TempDir)
	d.calls.leave() // Close must not wait for a slow reader
	if err != nil {
		return nil, d.tree.PathError("write", backend.TempDir, err)
	}
	staged := stagedTemp{t}
	if err := t.fill(ctx, r, unverifiable); err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}

// stagedTemp is a temp in a caller's hands, where it can outlive the Disk.
type stagedTemp struct{ *temp }

func (s stagedTemp) Size() int64 { return s.temp.Size }

func (s stagedTemp) Open() (backend.File, error) {
	file, err := s.disk.Open(context.Background(), s.Name)
	if errors.Is(err, backend.ErrNotFound) {
		return nil, s.disk.tree.PathError("read", s.Name, errStagedGone)
	}
	return file, err
}

var errStagedGone = errors.New("the staged value was discarded, or removed by another program")

func (s stagedTemp) Discard() {
	if !s.gone.Load() && s.disk.calls.enter() == nil {
		defer s.disk.calls.leave()
		s.release()
	}
}

// value is a put's bytes, to compare or copy.
type value struct {
	*io.SectionReader
	// A staged value's file is opened on first use, as most are never read back.
	staged *temp
	file   sys.File
}

func (s stagedTemp) value() *value {
	v := &value{staged: s.temp}
	v.SectionReader = io.NewSectionReader(v, 0, s.Size())
	return v
}

func (v *value) ReadAt(p []byte, off int64) (n int, err error) {
	if v.file == nil {
		if v.file, err = v.staged.disk.tree.Open(v.staged.Name); err != nil {
			return 0, err
		}
	}
	return v.file.ReadAt(p, off)
}

func (v *value) close() {
	if v.file != nil {
		_ = v.file.Close()
	}
}
