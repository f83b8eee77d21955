package commit

import (
	"sync/atomic"
	"time"
)

// maxGather bounds how long a round waits for writers that are on their way.
const maxGather = 5 * time.Millisecond

// gathering lets a round wait for the durable writes that are under way. Without
// it, the first writer to wake from one round would run the next one alone.
type gathering struct {
	// expected calls will flush before they return; joined ones are in the next round.
	expected, joined atomic.Int64
	complete         chan struct{}
	// lastRound is how long a flush takes, and so the most that waiting can save.
	// It is guarded by the Committer's turn.
	lastRound time.Duration
}

// BeginSynced says that the caller will soon ask for a flush, which is worth
// waiting for. Pair it with EndSynced.
func (c *Committer) BeginSynced() { c.gathering.expected.Add(1) }

// EndSynced says that the caller will ask for no more flushes.
func (c *Committer) EndSynced() {
	c.gathering.expected.Add(-1)
	c.gathering.signal()
}

// Shared says whether several callers are between BeginSynced and EndSynced.
func (c *Committer) Shared() bool { return c.gathering.expected.Load() > 1 }

func (g *gathering) join() {
	g.joined.Add(1)
	g.signal()
}

func (g *gathering) everyone() bool { return g.joined.Load() >= g.expected.Load() }

func (g *gathering) signal() {
	if g.everyone() {
		select {
		case g.complete <- struct{}{}:
		default:
		}
	}
}

func (g *gathering) wait() {
	if g.everyone() {
		return
	}
	limit := time.NewTimer(min(g.lastRound, maxGather))
	defer limit.Stop()
	for !g.everyone() {
		select {
		case <-g.complete:
		case <-limit.C:
			return
		}
	}
}
