//go:build unix

package sys

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const openToSync = os.O_RDONLY | unix.O_NONBLOCK

func literalPath(path string) string { return path }

func inodeOf(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func whileShared(call func() error) error { return uninterrupted(call) }

// Sync is a plain fsync. On macOS os.File.Sync also empties the drive's cache,
// which takes far longer and is needed once for a whole group: see SyncDrive.
func (f osFile) Sync() error {
	return uninterrupted(func() error { return unix.Fsync(int(f.Fd())) })
}

func (f osFile) TryLock(mode LockMode) error { return flock(int(f.Fd()), mode) }

func (p *portable) SyncDir(name string) error { return dirSyncError(p.SyncFile(name)) }

func (p *portable) SyncDrive() error {
	if runtime.GOOS != "darwin" && runtime.GOOS != "ios" {
		return nil
	}
	root, err := os.Open(p.root)
	if err != nil {
		return cause(err)
	}
	return errors.Join(dirSyncError(cause(root.Sync())), root.Close())
}

func (p *portable) TryLockDir(name string, mode LockMode) (io.Closer, error) {
	return lockDir(mode, func() (int, error) {
		return unix.Open(p.path(name), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	})
}
