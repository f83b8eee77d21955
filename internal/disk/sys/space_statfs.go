//go:build linux || darwin || freebsd

package sys

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs/backend"
)

// SpaceAt describes the file system that holds a path.
//
//nolint:unconvert // the fields' types differ between systems
func SpaceAt(path string) (backend.Space, error) {
	var (
		file   unix.Stat_t
		volume unix.Statfs_t
	)
	if err := uninterrupted(func() error { return unix.Stat(path, &file) }); err != nil {
		return backend.Space{}, err
	}
	if err := uninterrupted(func() error { return unix.Statfs(path, &volume) }); err != nil {
		return backend.Space{}, err
	}
	if volume.Blocks == 0 || volume.Bsize <= 0 { // some FUSE drivers keep no count
		return backend.Space{}, errors.ErrUnsupported
	}
	unit := int64(volume.Bsize)
	space := backend.Space{Device: uint64(file.Dev), Unit: unit, Inodes: math.MaxInt64}
	space.Bytes = int64(min(float64(volume.Bavail)*float64(unit), 1<<62))
	if volume.Files > 0 { // otherwise inodes are made as needed, as on Btrfs
		space.Inodes = int64(min(float64(volume.Ffree), 1<<62))
	}
	return space, nil
}
