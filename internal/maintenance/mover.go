package maintenance

import (
	"context"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
)

// Mover rearranges the files of a back end, and at no moment leaves their bytes
// without a name. It renames and links where it can, and otherwise copies. Its
// changes are durable by the back end's next Sync. It is safe for concurrent use.
type Mover struct {
	Backend backend.Backend
	// DryRun makes every method succeed, and change nothing.
	DryRun bool
	// OnSetAside, if set, is called for each entry that lost its name to a block.
	OnSetAside func(path, quarantined string)

	// pathLocks make "look, then write" one step, where the back end cannot.
	pathLocks    [256]sync.Mutex
	quarantineMu sync.Mutex
}

// Move renames the file of a block, whose CID may be undefined. If the name is
// taken, a healthy file keeps or gets it, and the other goes to the quarantine
// unless it has the same bytes. The error may be [backend.ErrAlias].
func (m *Mover) Move(ctx context.Context, from, to string, c cid.Cid) error {
	defer m.lock(to)()
	err := m.MakeFile(ctx, to, func() error { return m.rename(ctx, from, to) })
	if !errors.Is(err, backend.ErrExists) {
		return err
	}
	if same, err := SameBytes(ctx, m.Backend, from, m.Backend, to); err != nil {
		return err
	} else if same {
		return m.copyAndRemove(ctx, from, to) // which makes sure that the name that stays is durable
	}
	_, fault := block.MatchFile(ctx, m.Backend, to, c)
	if err := block.ReadFailure(fault); err != nil {
		return err
	}
	if c.Defined() && !errors.Is(fault, flatfs.ErrMismatch) {
		return m.setAside(ctx, from)
	}
	if err := m.setAside(ctx, to); err != nil {
		return err
	}
	return m.rename(ctx, from, to)
}

// Add gives a file of any back end a name in this one, as a hard link if possible.
// It fails with [backend.ErrExists] if a file has that name.
func (m *Mover) Add(ctx context.Context, source backend.Backend, from, to string) error {
	defer m.lock(to)()
	return m.MakeFile(ctx, to, func() error { return m.link(ctx, source, from, to) })
}

// Overwrite durably copies a file of any back end over the one that has the name.
// If c is defined and the bytes do not match it, it fails with [flatfs.ErrMismatch].
func (m *Mover) Overwrite(ctx context.Context, source backend.Backend, from, to string, c cid.Cid) error {
	if m.DryRun {
		return nil
	}
	return block.Copy(ctx, source, from, m.Backend, to, c)
}

// MakeFile runs a step that makes a file at path. If that fails, it moves any
// obstruction to the quarantine, such as a directory with the file's name, and tries again.
func (m *Mover) MakeFile(ctx context.Context, path string, step func() error) error {
	if m.DryRun {
		return nil
	}
	err, local := step(), m.Backend.Traits().Local
	if err == nil || local == nil || errors.Is(err, backend.ErrNotFound) || errors.Is(err, backend.ErrAlias) {
		return err
	}
	var obstruction string
	aside, err := m.intoQuarantine(ctx, path+".obstacle", func(aside string) (err error) {
		obstruction, err = local.MoveObstruction(ctx, path, aside)
		return err
	})
	if err != nil {
		return err
	}
	if obstruction != "" {
		m.reportSetAside(obstruction, aside)
	}
	return step() // even if there was none, since another goroutine may have moved it
}

func (m *Mover) lock(path string) (unlock func()) {
	lock := &m.pathLocks[crc32.ChecksumIEEE([]byte(path))%uint32(len(m.pathLocks))]
	lock.Lock()
	return lock.Unlock
}

// rename and link fail with [backend.ErrExists] rather than replace a file.
func (m *Mover) rename(ctx context.Context, from, to string) error {
	if local := m.Backend.Traits().Local; local != nil {
		if err := local.Move(ctx, from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := m.checkAbsent(ctx, to); err != nil {
		return err
	}
	return m.copyAndRemove(ctx, from, to)
}

func (m *Mover) link(ctx context.Context, source backend.Backend, from, to string) error {
	if local := m.Backend.Traits().Local; local != nil {
		if err := local.Link(ctx, source, from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := m.checkAbsent(ctx, to); err != nil {
		return err
	}
	return m.Overwrite(ctx, source, from, to, cid.Undef)
}

func (m *Mover) checkAbsent(ctx context.Context, path string) error {
	switch _, err := m.Backend.Stat(ctx, path); {
	case err == nil:
		return backend.ErrExists
	case !errors.Is(err, backend.ErrNotFound):
		return err
	}
	return nil
}

func (m *Mover) copyAndRemove(ctx context.Context, from, to string) (err error) {
	if local := m.Backend.Traits().Local; local != nil {
		err = local.Duplicate(ctx, from, to)
	} else {
		err = m.Overwrite(ctx, m.Backend, from, to, cid.Undef)
	}
	if err != nil {
		return err
	}
	return m.Backend.Remove(ctx, []string{from}, backend.NoSync)
}

// SameBytes compares two files, which may be in different back ends.
func SameBytes(ctx context.Context, a backend.Backend, pathA string, b backend.Backend, pathB string) (bool, error) {
	first, err := block.FingerprintOfFile(ctx, a, pathA)
	if err != nil {
		return false, err
	}
	second, err := block.FingerprintOfFile(ctx, b, pathB)
	return err == nil && first == second, err
}
