package layout

import (
	"io"
	"slices"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
)

// StartRecovery makes a local back end hide what a power cut left unfinished. Only
// a file at a canonical path of one of the layouts can be that: any other is not
// ours to delete, however it is named. From then on, a shard of the layouts whose
// drive is not mounted is [backend.ErrUnreachable].
func StartRecovery(b backend.Backend, layouts ...Layout) error {
	local := b.Traits().Local
	if local == nil {
		return nil
	}
	return local.StartRecovery(backend.Names{
		IsShard: func(dir string) bool {
			return slices.ContainsFunc(layouts, func(l Layout) bool { return IsShard(l, dir) })
		},
		Verify: func(path string, r io.Reader) (bool, error) {
			for _, l := range layouts {
				if id, err := l.parsePath(path); err == nil && id.Hash != nil {
					return block.Whole(id.Hash, r)
				}
			}
			return true, nil
		},
	})
}
