package s3

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// Usage costs a whole listing, and Kubo's web UI asks every few seconds. So a
// count is reused for usageLife, unless the store is small and has been changed here.
const (
	usageLife  = 10 * time.Minute
	smallStore = 10_000
)

type usageCache struct {
	stale atomic.Bool

	mu           sync.Mutex // held while counting
	counted      recent
	bytes, files int64
}

func (u *usageCache) changed() { u.stale.Store(true) }

// Usage implements [backend.Backend]. A figure from an earlier count is not Exact.
func (b *Backend) Usage(ctx context.Context) (backend.Usage, error) {
	if err := b.alive(); err != nil {
		return backend.Usage{}, err
	}
	u := &b.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counted.within(usageLife) && (u.files > smallStore || !u.stale.Load()) {
		return backend.Usage{Bytes: u.bytes}, nil
	}
	u.stale.Store(false)
	var bytes, files int64
	for page, err := range b.List(ctx, backend.ListOptions{Info: true}) {
		if err != nil {
			u.changed()
			return backend.Usage{}, err
		}
		for _, entry := range page.Entries {
			if entry.Type == backend.TypeFile && entry.Name[0] != '.' {
				bytes, files = bytes+entry.Info.Size, files+1
			}
		}
	}
	u.bytes, u.files = bytes, files
	u.counted.mark()
	return backend.Usage{Bytes: bytes, Exact: true}, nil
}
