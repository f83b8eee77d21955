package disk

import (
	"sync/atomic"

	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/journal"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

const (
	// maxSpares is enough for one wake-up of the maker to serve dozens of puts.
	maxSpares = 64
	// burst is how many single puts, or deletes, between two flushes show that more are coming.
	burst = 32
)

// spares are empty unnamed files that another core makes ahead of a run of single
// puts, which otherwise spend a third of their time allocating an inode.
type spares struct {
	ready chan spare
	// wanted counts the puts in epoch, since a spare serves only the one that it was made in.
	wanted, epoch atomic.Uint64
	making        atomic.Bool
	// disabled is set once making one has failed, or a directory was on another mount.
	disabled atomic.Bool
}

type spare struct {
	file  sys.File
	epoch journal.Epoch
}

// takeSpare returns nil if there is none. The caller is in the dirty window.
func (d *Disk) takeSpare(dir string, epoch journal.Epoch) *temp {
	s := &d.writer.spares
	if s.epoch.Swap(uint64(epoch)) != uint64(epoch) {
		s.wanted.Store(0)
	}
	if s.disabled.Load() || s.wanted.Add(1) <= burst {
		return nil
	}
	if len(s.ready) <= maxSpares/2 && s.making.CompareAndSwap(false, true) {
		// Another directory each time: on XFS that spreads them over the allocation
		// groups, and keeps the maker off the lock that naming the last ones takes.
		go d.makeSpares(dir)
	}
	for {
		select {
		case next := <-s.ready:
			if next.epoch == epoch {
				return &temp{disk: d, Temp: commit.Temp{File: next.file}}
			}
			_ = next.file.Close()
		default:
			return nil
		}
	}
}

// makeSpares runs alone, and only when there is room for what it makes. So it never
// waits, which in the window would stop every flush.
func (d *Disk) makeSpares(dir string) {
	s := &d.writer.spares
	defer s.making.Store(false)
	if d.calls.enter() != nil {
		return
	}
	defer d.calls.leave()
	if !d.mayHoldFiles() {
		s.disabled.Store(true)
		s.drop()
		return
	}
	epoch, ok := d.journal.EnterIfOpen(false)
	if !ok {
		return
	}
	defer d.journal.Leave()
	var err error
	made := make([]spare, 0, min(maxSpares/2, maxSpares-len(s.ready)))
	for len(made) < cap(made) && err == nil {
		var file sys.File
		if file, err = d.tree.CreateUnnamed(dir, d.tree.FileMode); err == nil {
			made = append(made, spare{file, epoch})
		}
	}
	for _, next := range made { // only now, or naming them would wait for our allocation group
		s.ready <- next
	}
	if err != nil && !tree.Absent(err) {
		s.disabled.Store(true)
		s.drop()
	}
}

func (s *spares) drop() {
	for {
		select {
		case next := <-s.ready:
			_ = next.file.Close()
		default:
			return
		}
	}
}
