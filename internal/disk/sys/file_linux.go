package sys

import (
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// rawFile is a bare descriptor. An os.File would cost a poller registration
// and a finalizer.
type rawFile int

func (f rawFile) ReadAt(p []byte, off int64) (int, error) {
	return transfer(unix.Pread, int(f), p, off, io.EOF)
}

func (f rawFile) WriteAt(p []byte, off int64) (int, error) {
	return transfer(unix.Pwrite, int(f), p, off, io.ErrShortWrite)
}

// transfer repeats a call that may move fewer bytes than it was asked to.
func transfer(call func(int, []byte, int64) (int, error), fd int, p []byte, off int64, stalled error) (int, error) {
	done := 0
	for done < len(p) {
		n, err := call(fd, p[done:], off+int64(done))
		switch {
		case interrupted(err):
		case err != nil:
			return done, err
		case n == 0:
			return done, stalled
		default:
			done += n
		}
	}
	return done, nil
}

func (f rawFile) Stat() (Info, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(int(f), &st) }); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

func infoOf(st *unix.Stat_t) Info {
	info := Info{Type: Special, Size: st.Size, ModTime: time.Unix(st.Mtim.Unix()), Inode: st.Ino}
	info.Device = uint64(st.Dev) //nolint:unconvert // 32 bits on MIPS
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Type = Regular
	case unix.S_IFDIR:
		info.Type = Dir
	case unix.S_IFLNK:
		info.Type = Unknown
	}
	return info
}

func (f rawFile) Touch() error {
	return uninterrupted(func() error {
		// This is futimens, which package unix offers only by way of /proc.
		if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(f), 0, 0, 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	})
}

func (f rawFile) Sync() error {
	return uninterrupted(func() error { return unix.Fdatasync(int(f)) })
}

func (f rawFile) StartSync() { _ = unix.SyncFileRange(int(f), 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

func (f rawFile) DropCache() { dropCache(int(f)) }

func dropCache(fd int) { _ = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) }

func (f rawFile) TryLock(mode LockMode) error { return flock(int(f), mode) }

func (f rawFile) SetChecksum(sum []byte) error { return setChecksum(int(f), sum) }

func (f rawFile) Checksum() ([]byte, error) { return getChecksum(int(f)) }

func (f rawFile) Close() error { return unix.Close(int(f)) }
