package disk

import (
	"sync"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

const (
	// closeBatch is how many files are worth waking another core for.
	closeBatch = 32
	// maxDeferredSize is that of the largest block that Kubo exchanges.
	maxDeferredSize = 2 << 20
)

// deferredClose speeds up a run of single deletes. Most of an unlink is freeing
// the inode, and for a file that is open the last close does that, on whichever
// core calls it. The background flush closes any files that are left.
type deferredClose struct {
	// open does not wait for a free descriptor.
	open func(path string) (sys.File, error)

	mu    sync.Mutex // guards the rest
	files []sys.File
	// deletes counts the deletes since the last flush.
	deletes int
	closing sync.WaitGroup
}

// removeAndCloseLater unlinks a file of that size.
func (d *Disk) removeAndCloseLater(path string, size int64) error {
	c := &d.deferredClose
	if !c.mu.TryLock() { // several deletes at once use several cores already
		return d.tree.Remove(path)
	}
	defer c.mu.Unlock()
	if c.deletes++; c.deletes <= burst || size > maxDeferredSize {
		return d.tree.Remove(path)
	}
	if len(c.files) == 0 && !d.mayHoldFiles() {
		c.deletes = 0
		return d.tree.Remove(path)
	}
	file, err := c.open(path)
	if err != nil { // if descriptors are short, others need ours
		closeAll(c.files)
		c.files, c.deletes = nil, 0
		return d.tree.Remove(path)
	}
	if err := d.tree.Remove(path); err != nil {
		_ = file.Close()
		return err
	}
	if c.files = append(c.files, file); len(c.files) == closeBatch {
		batch := c.files
		c.files = nil
		c.closing.Wait()
		c.closing.Go(func() { closeAll(batch) })
	}
	return nil
}

func (c *deferredClose) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	closeAll(c.files)
	c.files, c.deletes = nil, 0
	c.closing.Wait()
}

func closeAll(files []sys.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// mayHoldFiles says whether a few dozen files may be kept open to gain speed. That
// needs a second core, a local file system, and so much room that no put could miss theirs.
func (d *Disk) mayHoldFiles() bool {
	const minInodes, minBytes, minDescriptors = 16 << 10, 256 << 20, 1 << 10
	space, err := sys.SpaceAt(d.tree.Root)
	return err == nil && space.Inodes >= minInodes && space.Bytes >= minBytes &&
		d.tree.HasSyncfs && tree.Workers() > 1 && sys.DescriptorLimit() >= minDescriptors
}
