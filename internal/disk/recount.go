package disk

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/parallel"
)

// countTries is how often a folder is read before we accept that it keeps changing.
const countTries = 5

// recount adds up the files folder by folder, while writers go on.
type recount struct {
	done chan struct{}
	err  error // once done

	mu      sync.Mutex // guards the rest
	total   int64      // of the finished folders, kept up to date
	folders map[string]folderState
	inexact bool
}

type folderState uint8

const (
	folderUnread folderState = iota
	folderReading
	folderDisturbed
	folderCounted
)

// changed books a change that a writer has just made.
func (c *recount) changed(folder string, delta int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.folders[folder] {
	case folderCounted:
		c.total += delta
	case folderReading:
		c.folders[folder] = folderDisturbed
	case folderUnread:
		c.folders[folder] = folderUnread // it may be new
	case folderDisturbed:
	}
}

// unread lists the folders that are known and not yet counted.
func (c *recount) unread() (folders []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for folder, state := range c.folders {
		if state != folderCounted {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return folders
}

// estimate scales what is counted so far.
func (c *recount) estimate() int64 {
	left := len(c.unread())
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total / int64(max(len(c.folders)-left, 1)) * int64(len(c.folders))
}

// startRecount returns the running count, or starts one. The caller has entered.
func (d *Disk) startRecount() *recount {
	u := &d.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.gate.Lock()
	defer u.gate.Unlock()
	if u.count != nil {
		return u.count
	}
	c := &recount{done: make(chan struct{}), folders: map[string]folderState{".": folderUnread}}
	u.count = c
	d.goInside(func() {
		defer close(c.done)
		c.err = d.runRecount(c)
	})
	return c
}

func (d *Disk) recountNow(ctx context.Context) error {
	c := d.startRecount()
	if err := d.await(ctx, c.done); err != nil {
		return err
	}
	return c.err
}

func (d *Disk) runRecount(c *recount) error {
	u := &d.usage
	start := time.Now()
	err := d.awaitRecovery(context.Background()) // it hides files before it books their removal
	before := d.loadUsage()
	var folders []string
	if err == nil {
		folders, err = d.folders(d.closing)
	}
	for _, folder := range folders {
		c.changed(folder, 0)
		if err == nil { // fail before the long count, which each Usage starts anew until the shard is back
			err = d.checkDir(folder)
		}
	}
	for {
		if folders = c.unread(); err == nil {
			err = parallel.Each(len(folders), workers(), func(i int) error { return d.countFolder(c, folders[i]) })
		}
		u.mu.Lock()
		u.gate.Lock()
		if err != nil || len(c.unread()) == 0 {
			break
		}
		u.gate.Unlock()
		u.mu.Unlock()
	}
	defer u.mu.Unlock()
	u.count = nil
	wrote := u.began.Load() != 0
	if err == nil {
		u.delta.Store(0)
		u.began.Store(0)
	}
	ended := time.Now()
	u.gate.Unlock()

	if errors.Is(err, backend.ErrUnreachable) || err == nil && d.saveCount(c, before, ended, wrote) {
		u.restUntil = time.Time{}
	} else {
		u.restUntil = ended.Add(10 * ended.Sub(start))
	}
	return err
}

// saveCount stores the result, and says whether it is exact.
func (d *Disk) saveCount(c *recount, before usageRecord, ended time.Time, wrote bool) bool {
	var record usageRecord
	record.Ours.Counted = ended.UnixNano()
	fill := func() {
		// Another process that added to the file meanwhile was changing folders too.
		record.Ours.Changed = d.loadUsage().Ours.Changed
		record.set(c.total, !c.inexact && record.Ours.Changed == before.Ours.Changed)
	}
	d.usage.unsaved = nil
	save := func() error {
		if fill(); wrote { // our own changes go in with the count, and may have disturbed another's
			record.Ours.Changed = time.Now().UnixNano()
		}
		return d.storeUsage(record)
	}
	if d.readOnly || d.withTempLock(save) != nil {
		fill()
		d.usage.unsaved = &record
		if wrote { // the file still lacks our changes: have the next save say so
			d.usage.began.CompareAndSwap(0, ended.UnixNano())
		}
	}
	return record.exact()
}

func (d *Disk) countFolder(c *recount, folder string) error {
	listed := folder
	if folder == "." {
		listed = ""
	}
	for try := 1; ; try++ {
		c.mu.Lock()
		c.folders[folder] = folderReading
		c.mu.Unlock()
		var total int64
		err := d.readFolder(d.closing, listed, backend.ListOptions{Info: true}, func(page backend.Page) {
			for _, e := range page.Entries {
				if e.Type == backend.TypeFile && counted(e.Name) {
					total += e.Info.Size
				}
			}
		})
		if err != nil {
			return err
		}
		if d.finishFolder(c, folder, total, try == countTries) {
			return nil
		}
	}
}

// finishFolder waits for changes in flight, which the reading may have seen.
func (d *Disk) finishFolder(c *recount, folder string, total int64, lastTry bool) bool {
	d.usage.gate.Lock()
	defer d.usage.gate.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	disturbed := c.folders[folder] == folderDisturbed
	if disturbed && !lastTry {
		return false
	}
	c.folders[folder] = folderCounted
	c.total += total
	c.inexact = c.inexact || disturbed
	return true
}
