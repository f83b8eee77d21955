package disk

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// folderLocks queues this process's goroutines, so that each does not hold a
// thread in flock. It is the only lock on file systems that have no other.
type folderLocks struct {
	shards [256]sync.Mutex
	temp   sync.Mutex
}

type noLock struct{}

func (noLock) Close() error { return nil }

func (d *Disk) lockDir(name string, mode sys.LockMode) (io.Closer, error) {
	lock, err := d.fs.LockDir(name, mode)
	if errors.Is(err, errors.ErrUnsupported) {
		return noLock{}, nil
	}
	return lock, err
}

// claimRoot takes the lock that a Disk holds while it is open.
func (d *Disk) claimRoot(exclusive bool) (io.Closer, error) {
	mode := sys.TryShared
	if exclusive {
		mode = sys.TryExclusive
	}
	claim, err := d.lockDir(".", mode)
	if errors.Is(err, sys.ErrLocked) {
		err = backend.ErrBusy
	}
	return claim, d.pathError("open", "", err)
}

// withFolderLock runs a step that looks at a file and then acts on what it saw.
// Adding a name needs no lock, as that fails by itself if the name is taken.
func (d *Disk) withFolderLock(path string, step func() error) error {
	folder := folderOf(path)
	if folder == "." { // the root's own lock is the claim
		return d.withTempLock(step)
	}
	local := &d.locks.shards[crc32.ChecksumIEEE([]byte(folder))%uint32(len(d.locks.shards))]
	local.Lock()
	defer local.Unlock()
	lock, err := d.lockDir(folder, sys.Exclusive)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return step()
}

// withTempLock guards the session files and the usage file.
func (d *Disk) withTempLock(step func() error) error {
	d.locks.temp.Lock()
	defer d.locks.temp.Unlock()
	var (
		lock    io.Closer
		missing bool
	)
	err := d.inFolder(tempFolder, func() (err error) {
		lock, err = d.lockDir(tempFolder, sys.Exclusive)
		missing = absent(err)
		return err
	})
	if missing && backend.NoSpace(err) {
		// No one can hold the lock of a folder that cannot be made, and the step may be making room.
		return step()
	} else if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return step()
}

// inFolder runs a step, and again after making the folder if that was missing.
func (d *Disk) inFolder(folder string, step func() error) error {
	err := step()
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.fs.Mkdir(folder, d.dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if folder != tempFolder {
		d.note(change{path: folder})
	}
	return step()
}
