package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// syncWorkers is how many fsyncs run at once, and so share a journal commit.
	syncWorkers = 32
	// minSyncAll is the fewest flushes that are worth one flush of the whole file system.
	minSyncAll = 16
	// bytesPerSync is about what a drive writes in the time of one flush.
	bytesPerSync = 256 << 10
)

// flush is a file to make durable or, with no file, its directory.
type flush struct {
	dir  *Dir
	name string
	file *os.File
}

func flushAll(flushes []flush, bytes int64) error {
	if len(flushes) == 0 || len(flushes) >= minSyncAll && syncFileSystem(flushes, bytes) {
		return nil
	}
	last := len(flushes) - 1
	if err := parallel.Each(last, syncWorkers, func(i int) error { return flushes[i].run(sys.Fsync) }); err != nil {
		return err
	}
	return flushes[last].run((*os.File).Sync) // on macOS, this one also empties the drive's cache
}

// syncFileSystem does the flushes in one call, unless that would wait long for other
// programs' writes. A failure may be about their files too, so it is not reported, and
// the caller then flushes each file by itself.
func syncFileSystem(flushes []flush, bytes int64) (done bool) {
	if unwritten, known := sys.UnwrittenBytes(); !known || unwritten-bytes > int64(len(flushes))*bytesPerSync {
		return false
	}
	system, err := sys.Open(flushes[0].dir.path)
	if err != nil {
		return false
	}
	defer func() { _ = system.Close() }()
	for i, f := range flushes {
		if (i == 0 || f.dir != flushes[i-1].dir) && !isOnDevice(f.dir, system.Traits().Device) {
			return false
		}
	}
	return system.SyncAll() == nil
}

func (f flush) run(sync func(*os.File) error) (err error) {
	if f.file != nil {
		err = sync(f.file)
	} else {
		err = syncDir(f.dir, sync)
	}
	if err != nil {
		return fmt.Errorf("flush %s: %w", filepath.Join(f.dir.path, f.name), Cause(err))
	}
	return nil
}

// syncDir succeeds where a directory cannot be flushed at all.
func syncDir(d *Dir, sync func(*os.File) error) error {
	dir, err := d.open()
	if err == nil {
		err = sync(dir)
		_ = dir.Close()
	}
	if runtime.GOOS == "windows" || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Cause drops the path from a file system's error: it is relative, or a temporary name.
func Cause(err error) error {
	switch err := err.(type) { //nolint:errorlint // the outermost only
	case *fs.PathError:
		return err.Err
	case *os.LinkError:
		return err.Err
	}
	return err
}
