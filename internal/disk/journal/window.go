package journal

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/internal/logs"
)

// lease is how far ahead a window reaches. It bounds which later files a crashed
// session can cast doubt on. Writers use the first half.
const lease = 10 * time.Minute

// window is this writer's dirty window.
type window struct {
	// writers is held shared from a file's creation until its change is noted, so
	// that a mark comes after both or before both. It guards the next four fields.
	writers sync.RWMutex
	// from and until bound, by the wall clock, when writers may enter.
	from, until time.Time
	// hashed is the Hashed of the durable record.
	hashed bool
	epoch  Epoch

	// waiting counts the writers that need the next barrier to open the window.
	waiting atomic.Int64
	// wantsHashed is set by the first write that needs it.
	wantsHashed atomic.Bool
	// used says that a writer has entered since the last mark.
	used atomic.Bool

	// recorded is what the session file may say. Only a round of the Committer uses it.
	recorded record
}

// Epoch changes at each mark. A file may be named unflushed only in the epoch in
// which it was created.
type Epoch uint64

// wallClock drops the monotonic reading: files are stamped by the clock that can jump.
func wallClock() time.Time { return time.Now().Round(0) }

// Enter admits a writer to the window, and opens that if need be. hashed says that
// the file's name is its hash; otherwise it needs a checksum attribute. A writer
// that is admitted must call Leave, and until then wait for no flush and no lock.
func (j *Journal) Enter(hashed bool) (Epoch, bool) {
	if epoch, ok := j.EnterIfOpen(hashed); ok || !j.session.locked.Load() {
		return epoch, ok
	}
	w := &j.window
	if hashed {
		w.wantsHashed.Store(true)
	}
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	if j.commits.Barrier() != nil {
		return 0, false
	}
	return j.EnterIfOpen(hashed)
}

// EnterIfOpen is Enter without the opening.
func (j *Journal) EnterIfOpen(hashed bool) (Epoch, bool) {
	w := &j.window
	w.writers.RLock()
	if now := wallClock(); now.Before(w.from) || !now.Before(w.until) || hashed && !w.hashed {
		w.writers.RUnlock()
		return 0, false
	}
	if !w.used.Load() {
		w.used.Store(true)
	}
	return w.epoch, true
}

// Leave ends a writer's stay in the window.
func (j *Journal) Leave() { j.window.writers.RUnlock() }

// Mark implements [commit.Journal].
func (j *Journal) Mark(take func()) (advance func()) {
	w := &j.window
	opening := w.waiting.Load() > 0
	if !opening && !w.recorded.open() {
		take()
		return func() {}
	}
	w.writers.Lock()
	defer w.writers.Unlock()
	take()
	stamp, kept, err := j.session.stamp(w.recorded)
	wall := wallClock()
	if err != nil || !kept || wall.Before(w.from) {
		w.until = time.Time{} // the record does not cover the present
	}
	w.from = wall
	w.epoch++
	w.used.Store(false)
	if err != nil {
		return func() {}
	}
	return func() { j.advance(stamp, wall, opening) }
}

// advance records that every file created before a mark is durable. The mark's
// stamp is by the file system's clock, which may lag ours or be a server's.
func (j *Journal) advance(stamp, wall time.Time, opening bool) {
	w := &j.window
	next := record{Since: stamp, Until: stamp.Add(lease), Mount: j.tree.Mount, Hashed: w.wantsHashed.Load()}
	w.writers.Lock()
	if !opening && !w.used.Load() {
		next, w.until = record{}, time.Time{}
	}
	w.writers.Unlock()

	err := j.session.save(next)
	w.writers.Lock()
	defer w.writers.Unlock()
	switch {
	case err != nil:
		// The old record or the new one is on disk. Either covers what was written.
		logs.Get().Debug("could not record the dirty window", "error", err)
		w.until = time.Time{}
		if !w.recorded.open() {
			w.recorded = next
		}
	case next.open():
		w.recorded, w.until, w.hashed = next, wall.Add(lease/2), next.Hashed
		j.commits.Note() // a barrier must come to close it
	default:
		w.recorded = next
	}
}

// Abandon implements [commit.Journal]. It leaves the window for recovery, without
// the mount, so that no one trusts the page cache.
func (j *Journal) Abandon() {
	w := &j.window
	w.writers.Lock()
	w.until = time.Time{}
	w.writers.Unlock()
	if w.recorded.open() {
		w.recorded.Mount = ""
		_ = j.session.save(w.recorded) // even if this reaches only the cache, it lasts as long as the mount
	}
}
