package commit

import (
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Rough figures for an SSD. They only steer the choice of call, never what is flushed.
const (
	minSyncAllGroup = 4
	costPerFile     = 100 * time.Microsecond
	costPerMiB      = 2 * time.Millisecond
	costPerCommit   = 20 * time.Millisecond
)

// syncAllPolicy decides when to flush the whole file system. That is several
// times cheaper than a flush per file, but also waits for other programs' writes.
// The kernel tells only how much the whole machine has to write, so when that is
// a lot we risk a try only after losing several times its worst cost by not trying.
type syncAllPolicy struct {
	// wasCheap is set while the calls take no longer than our own writes explain.
	wasCheap bool
	// lost is the time spent file by file since the last try.
	lost time.Duration
}

func writeTime(bytes int64) time.Duration { return time.Duration(bytes>>20) * costPerMiB }

func (p *syncAllPolicy) allows(files int, bytes int64) bool {
	if files < minSyncAllGroup {
		return false
	}
	if p.wasCheap {
		return true
	}
	unwritten, known := sys.UnwrittenBytes()
	return !known || writeTime(unwritten-bytes) <= time.Duration(files)*costPerFile+p.lost/4
}

func (p *syncAllPolicy) didSyncAll(files int, bytes int64, took time.Duration) {
	p.wasCheap = took <= costPerCommit+time.Duration(files)*costPerFile+2*writeTime(bytes)
	p.lost = 0
}

// PreferSyncAll makes the next large flush use syncfs, however busy the machine is. It is for tests.
func (c *Committer) PreferSyncAll() {
	c.turn <- struct{}{}
	c.policy.lost = time.Hour
	<-c.turn
}

func (p *syncAllPolicy) didSyncEach(took time.Duration) { p.lost += took }
