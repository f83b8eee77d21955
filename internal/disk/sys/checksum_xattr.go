//go:build linux || darwin || freebsd || netbsd

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

const checksumAttribute = "user.caslfs.seal"

func setChecksum(fd int, sum []byte) error {
	return uninterrupted(func() error { return unix.Fsetxattr(fd, checksumAttribute, sum, 0) })
}

func getChecksum(fd int) ([]byte, error) {
	sum := make([]byte, 64)
	n, err := unix.Fgetxattr(fd, checksumAttribute, sum)
	if errors.Is(err, errNoAttribute) || errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return sum[:n], nil
}
