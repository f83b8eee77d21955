package sys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// tuned makes every call relative to one descriptor, and uses no os.File.
type tuned struct {
	root   int
	traits Traits
	owner  *owner

	// Each is set when the kernel first refuses the quicker way.
	keepAtime, linkByProc, noUnnamed atomic.Bool
}

// Open returns the fastest FS that this system has.
func Open(root string) (FS, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	fd, err := openat(unix.AT_FDCWD, root, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	info, err := rawFile(fd).Stat()
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	t := &tuned{root: fd, owner: inheritedOwner(root)}
	t.traits = Traits{Root: root, Device: info.Device, Owner: t.owner.id(), Mount: mountIdentity(fd)}
	t.traits.HasSyncfs, t.traits.LogsLinks = classify(fd)
	// Naming an unnamed file may need /proc, which a chroot can lack.
	t.noUnnamed.Store(unix.Access("/proc/self/fd", unix.F_OK) != nil)
	return t, nil
}

func openat(dir int, name string, flags int, mode fs.FileMode) (fd int, err error) {
	err = uninterrupted(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC|unix.O_LARGEFILE, uint32(mode))
		return err
	})
	return fd, err
}

// openToRead leaves the access time alone, which would cost a journal write.
// Only a file's owner may ask for that.
func (t *tuned) openToRead(name string, flags int) (int, error) {
	if !t.keepAtime.Load() {
		fd, err := openat(t.root, name, flags|unix.O_NOATIME, 0)
		if !errors.Is(err, unix.EPERM) {
			return fd, err
		}
		t.keepAtime.Store(true)
	}
	return openat(t.root, name, flags, 0)
}

func (t *tuned) Open(name string) (File, error) {
	fd, err := t.openToRead(name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return rawFile(fd), nil
}

func (t *tuned) Create(name string, mode fs.FileMode) (File, error) {
	return t.create(name, unix.O_CREAT|unix.O_EXCL, mode)
}

func (t *tuned) CreateUnnamed(dir string, mode fs.FileMode) (File, error) {
	if t.noUnnamed.Load() {
		return nil, errors.ErrUnsupported
	}
	f, err := t.create(dir, unix.O_TMPFILE, mode)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EISDIR) { // EISDIR: before Linux 3.11
		t.noUnnamed.Store(true)
		return nil, errors.ErrUnsupported
	}
	return f, err
}

func (t *tuned) create(name string, flags int, mode fs.FileMode) (File, error) {
	fd, err := openat(t.root, name, flags|unix.O_RDWR, mode)
	if err != nil {
		return nil, err
	}
	t.owner.giveFile(fd)
	return rawFile(fd), nil
}

func (t *tuned) Name(f File, name string) error {
	err := linkError(t.linkDescriptor(int(f.(rawFile)), name))
	if errors.Is(err, errors.ErrUnsupported) {
		t.noUnnamed.Store(true)
	}
	return err
}

func (t *tuned) linkDescriptor(fd int, name string) error {
	if !t.linkByProc.Load() {
		err := uninterrupted(func() error { return unix.Linkat(fd, "", t.root, name, unix.AT_EMPTY_PATH) })
		// Before Linux 6.10 this way needs a capability, and ENOENT says so.
		if !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	err := uninterrupted(func() error {
		return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), t.root, name, unix.AT_SYMLINK_FOLLOW)
	})
	if err == nil {
		t.linkByProc.Store(true)
	}
	return err
}

func (t *tuned) Stat(name string) (Info, error) { return t.stat(name, 0) }

func (t *tuned) Lstat(name string) (Info, error) { return t.stat(name, unix.AT_SYMLINK_NOFOLLOW) }

func (t *tuned) stat(name string, flags int) (Info, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return fstatat(t.root, name, &st, flags) }); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

func (t *tuned) Born(name string) (time.Time, error) {
	var st unix.Statx_t
	if err := unix.Statx(t.root, name, 0, unix.STATX_BTIME, &st); err == nil && st.Mask&unix.STATX_BTIME != 0 {
		return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)), nil
	}
	_, err := t.Stat(name) // statx itself may be what is missing
	return time.Time{}, err
}

func (t *tuned) Mkdir(name string, mode fs.FileMode) error {
	err := uninterrupted(func() error { return unix.Mkdirat(t.root, name, uint32(mode)) })
	if err == nil {
		t.owner.giveDir(filepath.Join(t.traits.Root, name))
	}
	return err
}

func (t *tuned) Link(from, to string) error {
	return linkError(uninterrupted(func() error { return unix.Linkat(t.root, from, t.root, to, unix.AT_SYMLINK_FOLLOW) }))
}

func (t *tuned) Rename(from, to string) error {
	err := uninterrupted(func() error { return unix.Renameat2(t.root, from, t.root, to, unix.RENAME_NOREPLACE) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // NFS, and many FUSE drivers
		return renameByLink(t, from, to)
	}
	return err
}

func (t *tuned) Replace(from, to string) error {
	return uninterrupted(func() error { return unix.Renameat(t.root, from, t.root, to) })
}

func (t *tuned) Remove(name string) error {
	return uninterrupted(func() error { return unix.Unlinkat(t.root, name, 0) })
}

func (t *tuned) RemoveDir(name string) error {
	return uninterrupted(func() error { return unix.Unlinkat(t.root, name, unix.AT_REMOVEDIR) })
}

func (t *tuned) Touch(name string) error {
	return uninterrupted(func() error { return unix.UtimesNanoAt(t.root, name, nil, 0) })
}

func (t *tuned) SyncFile(name string) error {
	fd, err := openat(t.root, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	// Not fdatasync: the link count and the renewed time must last too.
	return errors.Join(uninterrupted(func() error { return unix.Fsync(fd) }), unix.Close(fd))
}

func (t *tuned) SyncDir(name string) error { return dirSyncError(t.SyncFile(name)) }

func (t *tuned) SyncDrive() error { return nil }

func (t *tuned) SyncAll() error {
	if !t.traits.HasSyncfs {
		return errors.ErrUnsupported
	}
	anyFile := uninterrupted(func() error { return unix.Syncfs(t.root) })
	// Before Linux 5.17 syncfs hides a failed journal commit, and without a
	// journal its last writes come after its cache flush. fsync covers both.
	if err := uninterrupted(func() error { return unix.Fsync(t.root) }); err != nil || anyFile == nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrAnyFile, anyFile)
}

func (t *tuned) TryLockDir(name string, mode LockMode) (io.Closer, error) {
	return lockDir(mode, func() (int, error) { return openat(t.root, name, unix.O_RDONLY|unix.O_DIRECTORY, 0) })
}

func (t *tuned) Traits() Traits { return t.traits }

func (t *tuned) Close() error { return unix.Close(t.root) }
