package disk

import (
	"errors"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// SyncAll reports a failed write of any program, however old, and only once. So
// its error does not show that we lost anything, and its later successes do not
// show that we did not. From the first error on, each file is flushed by itself.
// Those that existed by then are also read back from the drive, because the
// kernel may have forgotten a file's own error, or given it to another program.

var errNotWritten = errors.New("the drive failed to write it")

// syncAll says whether it made the root's whole file system durable. If not, and
// without an error, the caller must go file by file.
func (d *Disk) syncAll() (done bool, err error) {
	if d.flusher.writeErrorAt.Load() != nil {
		return false, nil
	}
	switch err = d.fs.SyncAll(); {
	case errors.Is(err, sys.ErrAnyFile):
		log.Warnw("flushing file by file until the store is reopened", "store", d.Location(""), "error", err)
		d.flusher.writeErrorAt.Store(new(time.Now()))
		return false, nil
	case errors.Is(err, errors.ErrUnsupported):
		return false, nil
	}
	return err == nil, d.pathError("sync", "", err)
}

// readBack checks a flushed file, if the error that SyncAll reported may be its
// own. The file is at name, and has or will get path.
func (d *Disk) readBack(name, path string, hashed bool) error {
	reported := d.flusher.writeErrorAt.Load()
	if reported == nil {
		return nil
	}
	born, err := d.fs.Born(name)
	if err != nil || born.After(*reported) {
		return err
	}
	if err = d.checkWhole(name, path, hashed); errors.Is(err, errTorn) {
		return errNotWritten
	}
	return err
}

// syncFromWindow flushes a file that got its name before its bytes were durable.
func (d *Disk) syncFromWindow(path string, hashed bool) error {
	if err := d.fs.SyncFile(path); err != nil {
		return err
	}
	return d.readBack(path, path, hashed)
}
