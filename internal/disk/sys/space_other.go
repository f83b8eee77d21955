//go:build !(linux || darwin || freebsd)

package sys

import (
	"errors"

	"github.com/caslfs/flatfs/backend"
)

// SpaceAt gives no figures on this system.
func SpaceAt(string) (backend.Space, error) { return backend.Space{}, errors.ErrUnsupported }
