package flatfs

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// Without a local disk, usage costs a whole listing, and Kubo's web UI asks every
// few seconds. So a count is reused for usageLife, unless the store has at most
// smallStore files and this process has changed it.
const (
	usageLife  = 10 * time.Minute
	smallStore = 10_000
)

// Usage is the total size of the store's files. A block with two names counts twice.
func (s *Store) Usage(ctx context.Context) (backend.Usage, error) {
	if s.closed.Err() != nil {
		return backend.Usage{}, ErrClosed
	}
	return s.usage(ctx)
}

type usageFunc func(context.Context) (backend.Usage, error)

// withUsage returns the back end for a store to use in b's place, and how to
// measure it. Tools make their changes through the same one, so those count too.
func withUsage(b backend.Backend) (backend.Backend, usageFunc) {
	if local := b.Traits().Local; local != nil {
		return b, local.Usage
	}
	listed := &listedUsage{Backend: b, counting: make(chan struct{}, 1)}
	return listed, listed.usage
}

// listedUsage adds up a back end's listing, and notes the changes that outdate the sum.
type listedUsage struct {
	backend.Backend
	changed atomic.Bool

	// counting is a lock on the fields below, for which the wait can be cancelled.
	counting     chan struct{}
	counted      time.Time
	bytes, files int64
}

func (u *listedUsage) Write(ctx context.Context, writes []backend.Write, durability backend.Durability) error {
	defer u.changed.Store(true)
	return u.Backend.Write(ctx, writes, durability)
}

func (u *listedUsage) Remove(ctx context.Context, paths []string, durability backend.Durability) error {
	defer u.changed.Store(true)
	return u.Backend.Remove(ctx, paths, durability)
}

func (u *listedUsage) Expire(ctx context.Context, path string, cutoff time.Time) (bool, error) {
	removed, err := u.Backend.Expire(ctx, path, cutoff)
	if removed || err != nil {
		u.changed.Store(true)
	}
	return removed, err
}

// usage is Exact only when it has just counted.
func (u *listedUsage) usage(ctx context.Context) (backend.Usage, error) {
	select {
	case u.counting <- struct{}{}:
		defer func() { <-u.counting }()
	case <-ctx.Done():
		return backend.Usage{}, ctx.Err()
	}
	if time.Since(u.counted) < usageLife && (u.files > smallStore || !u.changed.Load()) {
		return backend.Usage{Bytes: u.bytes}, nil
	}
	u.changed.Store(false)
	var bytes, files int64
	for page, err := range u.List(ctx, backend.ListOptions{Info: true}) {
		if err != nil {
			u.changed.Store(true)
			return backend.Usage{}, err
		}
		for _, entry := range page.Entries {
			if entry.Type == backend.TypeFile && entry.Name[0] != '.' {
				bytes, files = bytes+entry.Info.Size, files+1
			}
		}
	}
	u.counted, u.bytes, u.files = time.Now(), bytes, files
	return backend.Usage{Bytes: bytes, Exact: true}, nil
}
