package disk

import (
	"errors"

	"github.com/caslfs/flatfs/backend"
)

const closedBit = 1 << 62

// enter admits a call, which Close then waits for. Pair it with leave.
func (d *Disk) enter() error {
	for {
		calls := d.calls.Load()
		if calls&closedBit != 0 {
			return backend.ErrClosed
		}
		if d.calls.CompareAndSwap(calls, calls+1) {
			return nil
		}
	}
}

func (d *Disk) leave() {
	if d.calls.Add(-1) == closedBit {
		close(d.drained)
	}
}

// goInside starts work that Close waits for. The caller has entered.
func (d *Disk) goInside(work func()) {
	d.calls.Add(1)
	go func() {
		defer d.leave()
		work()
	}()
}

// enterToChange is enter for calls that write.
func (d *Disk) enterToChange() error {
	if err := d.enter(); err != nil {
		return err
	}
	err := d.flusher.failed()
	if d.readOnly {
		err = d.pathError("write", "", backend.ErrReadOnly)
	}
	if err != nil {
		d.leave()
	}
	return err
}

// Close implements [backend.Backend]. Later calls repeat the first one's result.
func (d *Disk) Close() error { return d.close() }

func (d *Disk) shutDown() error {
	d.cancel()
	if d.calls.Add(closedBit) != closedBit {
		<-d.drained
	}
	d.recovery.stop()
	d.flusher.stopTimer()

	err := d.flush(request{barrier: true})
	// A session that stays behind tells the next opener to check our work.
	clean := err == nil
	if err := d.saveUsage(); err != nil {
		log.Warnw("could not save the disk usage", "error", err)
		clean = d.withTempLock(d.distrustUsage) == nil && clean
	}
	d.endSession(clean)
	return errors.Join(err, d.claim.Close(), d.fs.Close())
}
