package flatfs

import (
	"context"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// RecordCodec tells a CASL store's readers that its names may have this codec.
// A store does so itself; this is for tools that place files in one directly.
func RecordCodec(ctx context.Context, b backend.Backend, codec uint64) error {
	table, err := layout.LoadCodecs(ctx, b, nil)
	if err != nil {
		return err
	}
	return table.Record(ctx, codec)
}
