package disk

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

const (
	// flushDelay leaves room under the promise of a flush within a second.
	flushDelay = 800 * time.Millisecond
	// maxPending bounds the list of unflushed changes, to about 15 MiB.
	maxPending = 128 << 10
)

// change is a name that was added, renewed or removed since the last barrier.
type change struct {
	path string
	// data says that the file needs flushing, and not only its folder.
	data bool
	// linked says the same of its link count only.
	linked bool
	// size is set for a file that was published in the window.
	size int64
}

// request is what one caller wants of a flush.
type request struct {
	temps   []*temp
	changes []change
	// barrier asks for every change so far, and not only the temps.
	barrier bool
	// openWindow asks for a dirty window afterwards. It needs a barrier.
	openWindow bool
}

// round is one flush, shared by all who asked while the one before it ran.
type round struct {
	request
	done chan struct{}
	err  error
}

type flusher struct {
	// turn is held by the caller who runs a round. It guards the fields down to gathering.
	turn   chan struct{}
	policy syncAllPolicy
	// durableFolders have their own names flushed. Whoever made one may not have done that.
	durableFolders map[string]bool
	rootFlushes    int
	gathering

	// failure is the first failed flush. The kernel reports one once and may then
	// drop the pages, so no later success could vouch for them.
	failure atomic.Pointer[error]
	// writeErrorAt is when SyncAll reported an error that may not be ours.
	writeErrorAt atomic.Pointer[time.Time]
	backlog      atomic.Bool
	// inherited says that a killed writer may have left changes for the next barrier.
	inherited atomic.Bool

	mu      sync.Mutex // guards the rest
	pending []change
	next    *round
	timer   *time.Timer // set while a background flush is due
}

func (f *flusher) failed() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Sync implements [backend.Backend].
func (d *Disk) Sync(ctx context.Context) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	_, _ = d.adoptCrashes() // our own writes do not depend on it
	if !d.traits.Native {   // only the pass can flush a killed writer's files
		if err := d.awaitRecovery(ctx); err != nil {
			return err
		}
	}
	return d.flush(request{barrier: true})
}

// note records changes for the next barrier, and makes sure that one will come.
func (d *Disk) note(changes ...change) {
	f := &d.flusher
	f.mu.Lock()
	defer f.mu.Unlock()
	d.noteLocked(changes)
}

func (d *Disk) noteLocked(changes []change) {
	f := &d.flusher
	f.pending = append(f.pending, changes...)
	if len(f.pending) > maxPending {
		f.backlog.Store(true)
	}
	if f.timer == nil && d.closing.Err() == nil {
		f.timer = time.AfterFunc(flushDelay, d.flushInBackground)
	}
}

// limitPending makes a writer wait when the drive has fallen far behind.
func (d *Disk) limitPending() error {
	if !d.flusher.backlog.Load() {
		return nil
	}
	return d.flush(request{barrier: true})
}

func (d *Disk) flushInBackground() {
	if d.enter() != nil {
		return
	}
	defer d.leave()
	// Stopped first, so that a change during the flush sets a new timer.
	d.flusher.stopTimer()
	_, _ = d.adoptCrashes()
	if err := d.saveUsage(); err != nil {
		log.Debugw("could not save the disk usage", "error", err)
	}
	if err := d.flush(request{barrier: true}); err != nil {
		log.Errorw("background flush failed", "error", err)
	}
}

func (f *flusher) stopTimer() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// flush joins the next round, and runs it if no one else does.
func (d *Disk) flush(want request) error {
	f := &d.flusher
	f.mu.Lock()
	if f.next == nil {
		f.next = &round{done: make(chan struct{})}
	}
	r := f.next
	r.temps = append(r.temps, want.temps...)
	r.barrier = r.barrier || want.barrier
	r.openWindow = r.openWindow || want.openWindow
	if len(want.changes) > 0 {
		d.noteLocked(want.changes)
	}
	f.join()
	f.mu.Unlock()

	select {
	case <-r.done:
	case f.turn <- struct{}{}:
		select {
		case <-r.done:
		default:
			r.err = d.runRound(r)
			close(r.done)
		}
		<-f.turn
	}
	return r.err
}

func (d *Disk) runRound(r *round) error {
	f := &d.flusher
	f.wait()
	f.mu.Lock()
	f.next = nil
	f.joined.Store(0)
	f.mu.Unlock()
	defer func(start time.Time) { f.lastRound = time.Since(start) }(time.Now())
	if err := f.failed(); err != nil {
		return err
	}
	if !r.barrier {
		return d.syncGroup(r.temps, nil)
	}

	if err := d.flushInherited(); err != nil {
		return d.fail(err)
	}
	var changes []change
	mark := d.markWindow(r.openWindow, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		changes, f.pending = f.pending, nil
		f.backlog.Store(false)
	})
	if err := d.syncGroup(r.temps, changes); err != nil {
		if f.failed() == nil { // try again later
			d.note(changes...)
		}
		return err
	}
	d.moveWindow(mark, r.openWindow)
	return nil
}

// fail makes a failed flush final, unless it never reached the drive.
func (d *Disk) fail(err error) error {
	if err == nil || sys.OutOfDescriptors(err) {
		return err
	}
	err = fmt.Errorf("recent writes may be lost, and the store takes no more until it is reopened: %w", err)
	d.flusher.failure.Store(&err)
	d.abandonWindow()
	return err
}
