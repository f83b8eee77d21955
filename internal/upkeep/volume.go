package upkeep

import (
	"context"

	"github.com/caslfs/flatfs/internal/disk"
)

// Volume is what the tools need of a back end on a local file system. The
// methods are those of [disk.Disk].
type Volume interface {
	ListHidden(ctx context.Context, dir string) ([]string, error)
	Space(ctx context.Context, dir string) (disk.Space, error)
	Duplicate(ctx context.Context, from, to string) error
}

var _ Volume = (*disk.Disk)(nil)
