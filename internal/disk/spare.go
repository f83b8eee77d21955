package disk

import (
	"sync/atomic"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

const (
	// maxSpares is enough for one wake-up of the maker to serve dozens of puts.
	maxSpares = 64
	// burst is how many single puts in one window show that more are coming.
	burst = 32
)

// spares are empty unnamed files that another core makes ahead of a run of single
// puts, which spend a third of their time allocating an inode. They are made and
// taken inside the window, and dropped at each mark, so each is born in the
// window that it is published in.
type spares struct {
	ready chan sys.File
	// spent ones are published. The maker closes them, which on XFS is a tenth of a put.
	spent  chan sys.File
	wanted atomic.Int64 // since the last mark
	making atomic.Bool
	// useless is set once making one has failed, or a folder was on another mount.
	useless atomic.Bool
}

// spareFor returns nil if there is none. The caller is in the window.
func (d *Disk) spareFor(j *job) sys.File {
	s := &d.spares
	if !j.alone || s.ready == nil || s.useless.Load() { // a batch keeps all cores busy itself
		return nil
	}
	if s.wanted.Add(1) > burst && len(s.ready) <= cap(s.ready)/2 && s.making.CompareAndSwap(false, true) {
		// Another folder each time: on XFS that spreads them over the allocation
		// groups, and keeps the maker off the lock that naming the last ones takes.
		folder := folderOf(j.Paths[0])
		d.goInside(func() { d.makeSpares(folder) })
	}
	select {
	case file := <-s.ready:
		return file
	default:
		return nil
	}
}

func (d *Disk) makeSpares(folder string) {
	s := &d.spares
	defer s.making.Store(false)
	defer closeAll(s.spent)
	if !d.enterOpenWindow(true) {
		return
	}
	defer d.leaveWindow()
	// Never more than there is room for: waiting in the window would stop every flush.
	made := make([]sys.File, 0, min(cap(s.ready)/2, cap(s.ready)-len(s.ready)))
	for len(made) < cap(made) && d.closing.Err() == nil {
		file, err := d.fs.CreateUnnamed(folder, d.fileMode)
		if err != nil {
			s.useless.CompareAndSwap(false, !absent(err))
			break
		}
		made = append(made, file)
	}
	for _, file := range made { // only now, or naming them would wait for our allocation group
		s.ready <- file
	}
}

// retire takes over a published temp, if it is small. The caller is in the window.
func (s *spares) retire(t *temp) {
	if t.size < lookFirstSize {
		select {
		case s.spent <- t.file:
			t.gone.Store(true)
		default:
		}
	}
}

func (s *spares) drop() {
	s.wanted.Store(0)
	closeAll(s.spent)
	closeAll(s.ready)
}
