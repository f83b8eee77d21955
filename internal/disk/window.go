package disk

import (
	"sync"
	"sync/atomic"
	"time"
)

// lease is how far ahead a window reaches. It bounds what a crashed session can
// cast doubt on, such as a later copy of the store. Writers use the first half.
const lease = 10 * time.Minute

// window is a span of time, recorded durably in the session file, in which
// files may get their names before their bytes are durable. Every barrier moves
// its start forward, or closes it.
type window struct {
	// gate is held shared from a file's creation until its change is noted, so
	// that a barrier finds every file born before it in the pending list.
	gate sync.RWMutex
	// from and until bound, by the wall clock, when writers may enter. Guarded by gate.
	from, until time.Time
	// hashed is the Hashed of the durable record. Guarded by gate.
	hashed bool
	// wantsHashed is set by the first write that needs it.
	wantsHashed atomic.Bool
	// used says that a writer has entered since the last mark.
	used atomic.Bool
	// cannotSeal is set once the file system has refused a seal.
	cannotSeal atomic.Bool

	// recorded is what the session file may say. Guarded by the flusher's turn.
	recorded span
}

// mark is the moment when a barrier took the pending changes.
type mark struct {
	wall time.Time
	// stamp is by the file system's clock, which may lag or be a server's. It is zero if unknown.
	stamp time.Time
}

// wallClock drops the monotonic reading: files are stamped by the clock that can jump.
func wallClock() time.Time { return time.Now().Round(0) }

// enterWindow admits a writer, opening the window if need be. Pair it with
// leaveWindow if it succeeds, and do not flush in between.
func (d *Disk) enterWindow(opaque bool) bool {
	if d.enterOpenWindow(opaque) {
		return true
	}
	if !opaque {
		d.window.wantsHashed.Store(true)
	}
	return d.session.locked.Load() && d.flush(request{barrier: true, openWindow: true}) == nil && d.enterOpenWindow(opaque)
}

// leaveWindowBehind flushes this Disk's files in the window, before one is renamed.
func (d *Disk) leaveWindowBehind() error {
	if !d.enterOpenWindow(true) {
		return nil
	}
	d.leaveWindow()
	return d.flush(request{barrier: true})
}

func (d *Disk) enterOpenWindow(opaque bool) bool {
	w := &d.window
	w.gate.RLock()
	if now := wallClock(); now.Before(w.from) || !now.Before(w.until) || !opaque && !w.hashed {
		w.gate.RUnlock()
		return false
	}
	if !w.used.Load() {
		w.used.Store(true)
	}
	return true
}

func (d *Disk) leaveWindow() { d.window.gate.RUnlock() }

// markWindow runs takePending while no writer is in the window.
func (d *Disk) markWindow(opening bool, takePending func()) mark {
	w := &d.window
	if !opening && !w.recorded.open() {
		takePending()
		return mark{}
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	takePending()
	stamp, kept, err := d.stampSession(w.recorded)
	m := mark{wall: wallClock(), stamp: stamp}
	if err != nil || !kept || m.wall.Before(w.from) {
		w.until = time.Time{} // the record does not cover the present
	}
	w.from = m.wall
	w.used.Store(false)
	return m
}

// moveWindow records that every file born before the mark is durable.
func (d *Disk) moveWindow(m mark, opening bool) {
	if m.stamp.IsZero() {
		return
	}
	w := &d.window
	next := span{Since: m.stamp, Until: m.stamp.Add(lease), Mount: d.traits.Mount, Hashed: w.wantsHashed.Load()}
	w.gate.Lock()
	if !opening && !w.used.Load() {
		next, w.until = span{}, time.Time{}
	}
	w.gate.Unlock()

	err := d.recordSpan(next)
	w.gate.Lock()
	defer w.gate.Unlock()
	switch {
	case err != nil:
		// The old record or the new one is on disk. Either covers what was written.
		log.Debugw("could not record the dirty window", "error", err)
		w.until = time.Time{}
		if !w.recorded.open() {
			w.recorded = next
		}
	case next.open():
		w.recorded, w.until, w.hashed = next, m.wall.Add(lease/2), next.Hashed
		d.note() // a barrier must come to close it
	default:
		w.recorded = next
	}
}

// abandonWindow leaves the window for recovery after a failed flush, and
// withdraws the claim that the page cache still stands for the drive.
func (d *Disk) abandonWindow() {
	w := &d.window
	w.gate.Lock()
	w.until = time.Time{}
	w.gate.Unlock()
	if w.recorded.open() {
		w.recorded.Mount = ""
		_ = d.recordSpan(w.recorded) // the page cache is enough: it goes only with the mount
	}
}
