//go:build unix

package sys

import (
	"errors"
	"io"
	"math"

	"golang.org/x/sys/unix"
)

// uninterrupted repeats a call that a signal cut short. The Go runtime's own
// signals do that on network and FUSE file systems.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !interrupted(err) {
			return err
		}
	}
}

func interrupted(err error) bool { return err == unix.EINTR } //nolint:errorlint // a bare errno, on the hot path

// linkError turns the ways of refusing a hard link into one. Android's is EACCES.
// If the directory's mode is the cause, whatever is tried next says so.
func linkError(err error) error {
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EMLINK) {
		return errors.ErrUnsupported
	}
	return err
}

// dirSyncError forgives file systems that have no way to sync a directory.
func dirSyncError(err error) error {
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func flock(fd int, mode LockMode) error {
	how := [...]int{Exclusive: unix.LOCK_EX, Shared: unix.LOCK_SH}[mode]
	err := uninterrupted(func() error { return unix.Flock(fd, how|unix.LOCK_NB) })
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return ErrLocked
	case errors.Is(err, unix.ENOLCK), errors.Is(err, unix.EBADF), errors.Is(err, unix.EINVAL): // NFS and SMB
		return errors.ErrUnsupported
	}
	return err
}

func lockDir(mode LockMode, open func() (int, error)) (io.Closer, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := flock(fd, mode); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return heldLock(fd), nil
}

type heldLock int

// Close unlocks first, because a child between fork and exec shares the lock.
func (l heldLock) Close() error {
	_ = unix.Flock(int(l), unix.LOCK_UN)
	return unix.Close(int(l))
}

// OutOfDescriptors reports an error that may pass by itself.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// CrossDevice reports a link or rename between two file systems.
func CrossDevice(err error) bool { return errors.Is(err, unix.EXDEV) }

// ReadOnlyMedium reports a write to something that cannot be written.
func ReadOnlyMedium(err error) bool { return errors.Is(err, unix.EROFS) }

// DescriptorLimit is how many files the process may have open.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, math.MaxInt32))
}
