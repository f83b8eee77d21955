package disk

import (
	"cmp"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
)

const closedBit = 1 << 62

// calls lets Close wait for the calls that are running.
type calls struct {
	running atomic.Int64 // their number, plus closedBit
	drained chan struct{}
}

// enter admits a call. Pair it with leave.
func (c *calls) enter() error {
	for {
		running := c.running.Load()
		if running&closedBit != 0 {
			return backend.ErrClosed
		}
		if c.running.CompareAndSwap(running, running+1) {
			return nil
		}
	}
}

func (c *calls) leave() {
	if c.running.Add(-1) == closedBit {
		close(c.drained)
	}
}

// drain admits no more calls, and waits for the rest.
func (c *calls) drain() {
	if c.running.Add(closedBit) != closedBit {
		<-c.drained
	}
}

// enterToChange admits a call that writes, once the drive has caught up. Pair it with calls.leave.
func (d *Disk) enterToChange() error {
	if err := d.calls.enter(); err != nil {
		return err
	}
	err := cmp.Or(d.commits.Err(), d.commits.Throttle())
	if d.tree.ReadOnly {
		err = d.tree.PathError("write", "", backend.ErrReadOnly)
	}
	if err != nil {
		d.calls.leave()
	}
	return err
}
