package disk

import (
	"context"
	"errors"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/logs"
)

// Sync implements [backend.Backend].
func (d *Disk) Sync(ctx context.Context) error {
	if err := d.calls.enter(); err != nil {
		return err
	}
	defer d.calls.leave()
	_ = d.journal.Scan() // our own writes do not depend on it
	if err := d.journal.AwaitInherited(ctx); err != nil {
		return err
	}
	return d.commits.Barrier()
}

// finish hands a call's changes to the Committer, also when the call failed with err.
func (d *Disk) finish(changes []commit.Change, durability backend.Durability, err error) error {
	if len(changes) > 0 {
		d.commits.Note(changes...)
	}
	if err != nil || durability == backend.NoSync {
		return err
	}
	return d.commits.Barrier()
}

// flushInBackground flushes first, so that the chores after it cannot delay that.
func (d *Disk) flushInBackground() {
	if d.calls.enter() != nil {
		return
	}
	defer d.calls.leave()
	if err := d.commits.Barrier(); err != nil {
		logs.Get().Error("background flush failed", "error", err)
	}
	d.writer.spares.drop()
	d.deferredClose.flush()
	_ = d.journal.Scan()
	if err := d.usage.Save(); errors.Is(err, sys.ErrLocked) {
		d.commits.Note() // try again after the next one
	} else if err != nil {
		logs.Get().Debug("could not save the disk usage", "error", err)
	}
}

// StartRecovery implements [backend.Local].
func (d *Disk) StartRecovery(names backend.Names) error {
	if err := d.calls.enter(); err != nil {
		return err
	}
	defer d.calls.leave()
	if !d.names.CompareAndSwap(nil, &names) {
		return nil
	}
	return d.journal.StartRecovery(names.Verify)
}

// WaitRecovery implements [backend.Local].
func (d *Disk) WaitRecovery(ctx context.Context) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	if err := d.journal.FinishRecovery(ctx); err != nil {
		return err
	}
	return d.usage.Recount(ctx)
}
