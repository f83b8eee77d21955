package upkeep

import (
	"context"
	"sync"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Codecs records each codec of a CASL store once. It is safe for concurrent use.
type Codecs struct{ recorded sync.Map }

// Record must come before the first name with the codec.
func (c *Codecs) Record(ctx context.Context, b backend.Backend, codec uint64) error {
	if _, done := c.recorded.Load(codec); done {
		return nil
	}
	err := flatfs.RecordCodec(ctx, b, codec)
	if err == nil {
		c.recorded.Store(codec, true)
	}
	return err
}
