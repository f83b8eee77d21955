package storetest

import (
	"path/filepath"

	"github.com/caslfs/flatfs/backend"
)

// OSPath is where the operating system has a path of a local back end.
func OSPath(b backend.Backend, path string) string {
	return filepath.Join(b.Traits().Local.Dir(), path)
}

// WithLocal is a back end whose [backend.Local] is another one.
func WithLocal(b backend.Backend, local backend.Local) backend.Backend { return withLocal{b, local} }

type withLocal struct {
	backend.Backend
	local backend.Local
}

func (w withLocal) Traits() backend.Traits {
	traits := w.Backend.Traits()
	traits.Local = w.local
	return traits
}

// RecoverySpy keeps what recovery is told, and fails it with Err.
type RecoverySpy struct {
	backend.Local
	backend.Names
	Err error
}

// On returns b, with the spy in place of its recovery.
func (s *RecoverySpy) On(b backend.Backend) backend.Backend {
	s.Local = b.Traits().Local
	return WithLocal(b, s)
}

// StartRecovery implements [backend.Local].
func (s *RecoverySpy) StartRecovery(names backend.Names) error {
	if s.Verify == nil {
		s.Names = names
	}
	return s.Err
}
