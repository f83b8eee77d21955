//go:build linux || darwin || freebsd || netbsd

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

const sealAttribute = "user.caslfs.seal"

func setSeal(fd int, seal []byte) error {
	return uninterrupted(func() error { return unix.Fsetxattr(fd, sealAttribute, seal, 0) })
}

func getSeal(fd int) ([]byte, error) {
	seal := make([]byte, 64)
	n, err := unix.Fgetxattr(fd, sealAttribute, seal)
	if errors.Is(err, errNoAttribute) || errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return seal[:n], nil
}
