package outfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func createUnnamed(d *Dir, mode fs.FileMode) (*os.File, error) {
	return d.entries.OpenFile(".", os.O_WRONLY|unix.O_TMPFILE, mode)
}

func unnamedPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// linkUnnamed takes a name that has no slash.
func linkUnnamed(file *os.File, d *Dir, name string) error {
	dir, err := d.open()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	for {
		if err := unix.Linkat(unix.AT_FDCWD, unnamedPath(file), int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func isOnDevice(d *Dir, device uint64) bool {
	info, err := d.entries.Lstat(".")
	return err == nil && uint64(info.Sys().(*syscall.Stat_t).Dev) == device //nolint:unconvert // 32 bits on MIPS
}
