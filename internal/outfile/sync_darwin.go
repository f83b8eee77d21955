package outfile

import (
	"os"
	"syscall"
)

// syncToDrive leaves the drive's cache alone. Emptying it, as [os.File.Sync] does
// here, takes far longer and is needed once for a whole batch.
func syncToDrive(file *os.File) error {
	for {
		if err := syscall.Fsync(int(file.Fd())); err != syscall.EINTR { //nolint:errorlint // a bare errno
			return err
		}
	}
}
