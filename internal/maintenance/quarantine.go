package maintenance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"syscall"

	"github.com/caslfs/flatfs/backend"
)

// QuarantineDir holds what was taken out of a store. go-ds-flatfs, like our own
// listings, skips directories whose names start with a dot.
const QuarantineDir = ".quarantine"

// Quarantine moves an entry of any type to the quarantine, and returns its path there.
func (m *Mover) Quarantine(ctx context.Context, path string) (string, error) {
	return m.intoQuarantine(ctx, path, func(aside string) error {
		err := m.rename(ctx, path, aside)
		if local := m.Backend.Traits().Local; local != nil && (errors.Is(err, backend.ErrNotFound) || errors.Is(err, syscall.ELOOP)) {
			// The entry may be there, and not be a file.
			if moved, err := local.MoveObstruction(ctx, path, aside); moved != "" || err != nil {
				return err
			}
		}
		return err
	})
}

// Preserve durably gives a file that is about to be replaced a second name in the
// quarantine. It keeps its first, so that the block is never absent.
func (m *Mover) Preserve(ctx context.Context, path string) (string, error) {
	return m.intoQuarantine(ctx, path, func(aside string) error {
		if err := m.link(ctx, m.Backend, path, aside); err != nil {
			return err
		}
		return m.Backend.Sync(ctx)
	})
}

func (m *Mover) setAside(ctx context.Context, path string) error {
	aside, err := m.Quarantine(ctx, path)
	if err == nil {
		m.reportSetAside(path, aside)
	}
	return err
}

func (m *Mover) reportSetAside(path, aside string) {
	if m.OnSetAside != nil {
		m.OnSetAside(path, aside)
	}
}

// intoQuarantine calls use with paths in the quarantine until one is free.
func (m *Mover) intoQuarantine(ctx context.Context, original string, use func(aside string) error) (string, error) {
	if m.DryRun {
		return QuarantineDir, nil
	}
	if err := m.freeQuarantineName(ctx); err != nil {
		return "", err
	}
	const maxName = 240 // leaves room for a number
	name := path.Base(original)
	if len(name) > maxName {
		name = strings.ToValidUTF8(name[:maxName], "")
	}
	return withFreeName(QuarantineDir+"/"+name, use)
}

// freeQuarantineName renames a file that has the directory's name. In a bucket both can exist.
func (m *Mover) freeQuarantineName(ctx context.Context) error {
	if m.Backend.Traits().Local == nil {
		return nil
	}
	m.quarantineMu.Lock()
	defer m.quarantineMu.Unlock()
	if _, err := m.Backend.Stat(ctx, QuarantineDir); err != nil {
		return nil // using the directory reports any fault of its own
	}
	aside, err := withFreeName(QuarantineDir+".obstacle", func(aside string) error { return m.rename(ctx, QuarantineDir, aside) })
	if err == nil {
		m.reportSetAside(QuarantineDir, aside)
	}
	return err
}

// withFreeName tries a path, and then that path with a number, until use finds one free.
func withFreeName(first string, use func(path string) error) (string, error) {
	for n, path := 2, first; ; n++ {
		if err := use(path); !errors.Is(err, backend.ErrExists) && !errors.Is(err, backend.ErrAlias) {
			return path, err
		}
		path = fmt.Sprintf("%s.%d", first, n)
	}
}
