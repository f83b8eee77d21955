package disk

import (
	"sync/atomic"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// maxDoomed bounds the removed files whose space is not free yet.
const maxDoomed = 64

// doomed are removed files that are still open. The last close does half the work
// of a removal, and another core can do that.
type doomed struct {
	files   chan sys.File
	closing atomic.Bool
}

func (d *Disk) closeLater(file sys.File) {
	q := &d.doomed
	select {
	case q.files <- file:
	default:
		_ = file.Close()
	}
	if len(q.files) > cap(q.files)/4 && q.closing.CompareAndSwap(false, true) {
		d.goInside(func() {
			closeAll(q.files)
			q.closing.Store(false)
		})
	}
}

func closeAll(files chan sys.File) {
	for {
		select {
		case file := <-files:
			_ = file.Close()
		default:
			return
		}
	}
}

// helperQueue is empty where there is no other core, or few descriptors.
func helperQueue(traits sys.Traits, size int) chan sys.File {
	if !traits.Native || workers() < 2 || sys.DescriptorLimit() < 16*size {
		return nil
	}
	return make(chan sys.File, size)
}
