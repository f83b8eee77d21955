package outfile

import (
	"errors"
	"os"
	"syscall"
)

// syncToDrive leaves the drive's cache alone. Emptying it, as [os.File.Sync] does
// here, takes far longer and is needed once for a whole batch.
func syncToDrive(file *os.File) error {
	for {
		if err := syscall.Fsync(int(file.Fd())); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
