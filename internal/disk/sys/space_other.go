//go:build !(linux || darwin || freebsd)

package sys

import "errors"

// SpaceAt gives no figures on this system.
func SpaceAt(string) (Space, error) { return Space{}, errors.ErrUnsupported }
