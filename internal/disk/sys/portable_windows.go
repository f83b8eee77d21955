package sys

import (
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/windows"
)

// FlushFileBuffers needs a handle that can write.
const openToSync = os.O_RDWR

// literalPath keeps a shard such as CON or NUL from naming a device.
func literalPath(path string) string {
	if strings.HasPrefix(path, `\\`) {
		return path
	}
	return `\\?\` + path
}

// whileShared waits out readers and virus scanners: a file that is open
// elsewhere cannot be deleted or renamed over.
func whileShared(call func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := call()
		busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !busy || pause > 2*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

// TryLock locks a byte far past the end, because locked bytes cannot be read.
func (f osFile) TryLock(mode LockMode) error {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if mode == Exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{OffsetHigh: math.MaxInt32})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

// SyncDir is a best effort. Windows documents no way to flush a directory, but NTFS
// commits its log when a writable handle of one is flushed.
func (p *portable) SyncDir(name string) error {
	if dir, err := os.OpenFile(p.path(name), os.O_RDWR|windows.O_FILE_FLAG_BACKUP_SEMANTICS, 0); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}

func inodeOf(os.FileInfo) uint64 { return 0 }

func (p *portable) SyncDrive() error { return nil }

// TryLockDir holds a file that no one else may open and that goes with its handle.
// That is a write, so the root, which readers lock too, has no lock.
func (p *portable) TryLockDir(name string, _ LockMode) (io.Closer, error) {
	if name == "." {
		return nil, errors.ErrUnsupported
	}
	path, err := windows.UTF16PtrFromString(p.path(name + "/.lock"))
	if err != nil {
		return nil, err
	}
	var handle windows.Handle
	err = whileShared(func() (err error) {
		handle, err = windows.CreateFile(path, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
		if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
			return ErrLocked
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), name), nil
}

func linkError(err error) error {
	if errors.Is(err, windows.ERROR_INVALID_FUNCTION) || errors.Is(err, windows.ERROR_TOO_MANY_LINKS) {
		return errors.ErrUnsupported
	}
	return err
}

// OutOfDescriptors reports an error that may pass by itself.
func OutOfDescriptors(err error) bool { return errors.Is(err, windows.ERROR_TOO_MANY_OPEN_FILES) }

// CrossDevice reports a link or rename between two file systems.
func CrossDevice(err error) bool { return errors.Is(err, windows.ERROR_NOT_SAME_DEVICE) }

// ReadOnlyMedium reports a write to something that cannot be written.
func ReadOnlyMedium(err error) bool { return errors.Is(err, windows.ERROR_WRITE_PROTECT) }

// DescriptorLimit is how many files the process may have open.
func DescriptorLimit() int { return 1 << 24 }

// owner is empty: new files inherit their directory's access list.
type owner struct{}

func inheritedOwner(string) *owner { return nil }

func (*owner) id() int { return 0 }

func (*owner) giveFile(int) {}

func (*owner) giveDir(string) {}
