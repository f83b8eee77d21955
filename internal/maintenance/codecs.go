package maintenance

import (
	"context"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// Codecs is one CASL store's codec table, read on first use. It is safe for concurrent use.
type Codecs struct {
	mu    sync.Mutex
	table *layout.CodecTable
}

// Record must come before the first name with the codec.
func (c *Codecs) Record(ctx context.Context, b backend.Backend, codec uint64) error {
	if slices.Contains(layout.CommonCodecs, codec) {
		return nil
	}
	c.mu.Lock() // two goroutines would race for the same file
	defer c.mu.Unlock()
	if err := c.load(ctx, b); err != nil {
		return err
	}
	return c.table.Record(ctx, codec)
}

// Known is the codecs that the store's names may have.
func (c *Codecs) Known(ctx context.Context, b backend.Backend) ([]uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(ctx, b); err != nil {
		return nil, err
	}
	return c.table.Known(), nil
}

func (c *Codecs) load(ctx context.Context, b backend.Backend) error {
	if c.table != nil {
		return nil
	}
	table, err := layout.LoadCodecs(ctx, b, nil)
	if err == nil {
		c.table = table
	}
	return err
}
