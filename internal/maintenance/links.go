package maintenance

import (
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Outside says whether a file is seen through a linked folder that is no shard.
// It is then someone else's, whatever its name.
func Outside(b backend.Backend, layout flatfs.Layout, path string) bool {
	folder, _, nested := strings.Cut(path, "/")
	return nested && (layout.Shard == nil || len(folder) != layout.Shard.Len()) && IsLink(b, folder)
}

// IsLink says whether a path is a symbolic link.
func IsLink(b backend.Backend, path string) bool {
	local := b.Traits().Local
	return local != nil && local.IsLink(path)
}
