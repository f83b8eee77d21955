// Package commit makes changes to a directory tree durable, sharing each flush
// among all who wait for one. This is known as group commit.
//
// A writer asks for one of two things.
//
//   - [Committer.FlushTemps] makes the bytes of files durable before they get
//     their names.
//   - [Committer.Barrier] makes every change durable that has been passed to
//     [Committer.Note], by anyone. A change that no barrier follows gets one from
//     a timer, within a second.
//
// Either call joins the next round. Whichever of its members gets the turn runs the
// round for all, while newcomers gather in the one after. There is no goroutine of
// our own. A round with a barrier does this:
//
//  1. It takes the noted changes, at a moment that the [Journal] chooses.
//  2. It flushes them and the temps: with one syncfs while that is cheap
//     (policy.go), and otherwise file by file (flush.go).
//  3. It tells the Journal that everything up to that moment is durable.
//
// A failed flush is final. The kernel reports a write error once and may then drop
// the pages, so no later success could show that they were written.
//
// A round waits for the drive and for this process's writers, never for another process.
package commit

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

const (
	// flushDelay leaves room under the promise of a flush within a second.
	flushDelay = 800 * time.Millisecond
	// maxPending bounds the list of noted changes, to about 15 MiB.
	maxPending = 128 << 10
)

// Journal keeps track of the files that got their names before their bytes were
// durable. Its first three methods are called by one round at a time.
type Journal interface {
	// Mark calls take at a moment when every such file has been noted. The round
	// calls advance once the changes that it took are durable.
	Mark(take func()) (advance func())
	// Abandon says that a flush has failed, so that such files may be lost.
	Abandon()
	// Active says whether there may be such files.
	Active() bool
	// IsWhole reads the file at name from the drive, and checks it against its
	// checksum attribute or, failing that and if hashed, against what path promises.
	IsWhole(name, path string, hashed bool) (bool, error)
}

// Change is a name that was added, renewed or removed.
type Change struct {
	Path  string
	Scope Scope
	// Size and Hashed are for the scope Unflushed. Hashed is as in [Journal.IsWhole].
	Size   int64
	Hashed bool
}

// Scope says what a change needs flushed, besides its directory.
type Scope uint8

// The scopes.
const (
	// NameOnly needs nothing else.
	NameOnly Scope = iota
	// LinkCount is a durable file that had no name before.
	LinkCount
	// File is one whose time has changed, or whose writer is not known to have flushed it.
	File
	// Unflushed is a file that got its name before its bytes were durable.
	Unflushed
)

// Temp is a file that has yet to get its real name.
type Temp struct {
	// It has either an open File and no name, or a temporary Name.
	File sys.File
	Name string
	// Dir decides which file system it is on.
	Dir  string
	Size int64
	// flushErr is set by the round that flushed it.
	flushErr error
}

// Committer runs the flushes of one tree.
type Committer struct {
	tree    *tree.Tree
	journal Journal
	onTimer func()

	// turn is held by the caller who runs a round. It guards the next two fields.
	turn   chan struct{}
	policy syncAllPolicy
	// durableDirs have their own names flushed. Whoever made one may not have done that.
	durableDirs map[string]bool
	gathering   gathering

	failure atomic.Pointer[error]
	// writeErrorAt is when syncfs reported an error that may not be ours.
	writeErrorAt atomic.Pointer[time.Time]
	backlog      atomic.Bool

	mu      sync.Mutex // guards the rest
	pending []Change
	next    *round
	timer   *time.Timer // set while a background flush is due
}

// round is one flush, shared by all who asked while the one before it ran.
type round struct {
	temps   []*Temp
	barrier bool
	done    chan struct{}
	err     error
}

// New returns a Committer, which needs [Committer.SetJournal] before any other
// call. onTimer is the background flush, and must call Barrier.
func New(t *tree.Tree, onTimer func()) *Committer {
	return &Committer{tree: t, onTimer: onTimer, turn: make(chan struct{}, 1), gathering: gathering{complete: make(chan struct{}, 1)}}
}

// SetJournal is apart from New because the journal needs the Committer too.
func (c *Committer) SetJournal(j Journal) { c.journal = j }

// Err is the failure that ended all flushing, if there was one.
func (c *Committer) Err() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Note records changes for the next barrier, and makes sure that one will come.
func (c *Committer) Note(changes ...Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, changes...)
	if len(c.pending) > maxPending {
		c.backlog.Store(true)
	}
	if c.timer == nil && c.tree.Closing.Err() == nil {
		c.timer = time.AfterFunc(flushDelay, func() {
			c.stopTimer() // first, so that a change during the flush sets a new one
			c.onTimer()
		})
	}
}

func (c *Committer) stopTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// Throttle makes a writer wait when the drive has fallen far behind.
func (c *Committer) Throttle() error {
	if !c.backlog.Load() {
		return nil
	}
	return c.Barrier()
}

// Barrier returns once every change noted so far is durable.
func (c *Committer) Barrier() error { return c.join(nil, true) }

// FlushTemps flushes the bytes of files. [Committer.CheckTemp] has the result for each.
func (c *Committer) FlushTemps(temps []*Temp) error { return c.join(temps, false) }

// Close is the last barrier. The tree must be closing.
func (c *Committer) Close() error {
	c.stopTimer()
	return c.Barrier()
}

// join adds a request to the next round, and runs that round if no one else does.
func (c *Committer) join(temps []*Temp, barrier bool) error {
	c.mu.Lock()
	if c.next == nil {
		c.next = &round{done: make(chan struct{})}
	}
	r := c.next
	r.temps = append(r.temps, temps...)
	r.barrier = r.barrier || barrier
	c.gathering.join()
	c.mu.Unlock()

	select {
	case <-r.done:
	case c.turn <- struct{}{}:
		select {
		case <-r.done:
		default:
			r.err = c.run(r)
			close(r.done)
		}
		<-c.turn
	}
	return r.err
}

func (c *Committer) run(r *round) error {
	c.gathering.wait()
	c.mu.Lock()
	c.next = nil
	c.gathering.joined.Store(0)
	c.mu.Unlock()
	defer func(start time.Time) { c.gathering.lastRound = time.Since(start) }(time.Now())
	if err := c.Err(); err != nil {
		return err
	}
	if !r.barrier {
		return c.fail(c.flush(r.temps, nil))
	}

	var changes []Change
	advance := c.journal.Mark(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		changes, c.pending = c.pending, nil
		c.backlog.Store(false)
	})
	if err := c.fail(c.flush(r.temps, changes)); err != nil {
		if c.Err() == nil { // try again later
			c.Note(changes...)
		}
		return err
	}
	advance()
	return nil
}

// fail makes a failed flush final, unless it never reached the drive.
func (c *Committer) fail(err error) error {
	if err == nil || sys.OutOfDescriptors(err) {
		return err
	}
	err = fmt.Errorf("recent writes may be lost, and the store takes no more until it is reopened: %w", err)
	c.failure.Store(&err)
	c.journal.Abandon()
	return err
}
