package commit

import (
	"errors"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/logs"
)

// syncfs reports a failed write of any program, however old, and only once. So
// its error does not show that we lost anything, and its later successes do not
// show that we did not. From the first error on, each file is flushed by itself.
// Those that existed by then are also read back from the drive, because the
// kernel may have forgotten a file's own error, or given it to another program.

var errNotWritten = errors.New("the drive failed to write it")

// SyncAll tries to make the root's whole file system durable, and says whether it
// did. If not, and without an error, the caller must note each file that it needs.
func (c *Committer) SyncAll() (done bool, err error) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if err := c.Err(); err != nil {
		return false, err
	}
	done, err = c.syncAll()
	return done, c.fail(err)
}

func (c *Committer) syncAll() (done bool, err error) {
	if c.writeErrorAt.Load() != nil {
		return false, nil
	}
	switch err = c.tree.SyncAll(); {
	case errors.Is(err, sys.ErrAnyFile):
		logs.Get().Warn("flushing file by file until the store is reopened", "store", c.tree.Root, "error", err)
		c.writeErrorAt.Store(new(time.Now()))
		return false, nil
	case errors.Is(err, errors.ErrUnsupported):
		return false, nil
	}
	return err == nil, c.tree.PathError("sync", "", err)
}

// CheckTemp fails unless FlushTemps made the file durable. path is the name that
// it is to get, and hashed is as in [Journal.IsWhole].
func (c *Committer) CheckTemp(t *Temp, path string, hashed bool) error {
	if t.flushErr != nil || t.Name == "" { // an open file has heard of its own errors
		return t.flushErr
	}
	return c.readBack(t.Name, path, hashed)
}

// readBack checks a flushed file, if the error that syncfs reported may be its own.
func (c *Committer) readBack(name, path string, hashed bool) error {
	reported := c.writeErrorAt.Load()
	if reported == nil {
		return nil
	}
	created, err := c.tree.Created(name)
	if err != nil || created.After(*reported) {
		return err
	}
	whole, err := c.journal.IsWhole(name, path, hashed)
	if err == nil && !whole {
		return errNotWritten
	}
	return err
}
