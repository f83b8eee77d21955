package upkeep

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// ErrShardAway reports a shard that is a link to nothing, as when its disk is not mounted.
var ErrShardAway = errors.New("it is a link to a shard folder that is not there; mount that, or remove the link")

// ShardAway says whether an entry that is neither file nor folder stands for a shard.
func ShardAway(b backend.Backend, layout flatfs.Layout, path string) bool {
	return layout.Shard != nil && len(path) == layout.Shard.Len() && !strings.ContainsAny(path, "./") && isLink(b, path)
}

// Outside says whether a file is seen through a linked folder that is no shard.
// It is then someone else's, whatever its name.
func Outside(b backend.Backend, layout flatfs.Layout, path string) bool {
	folder, _, nested := strings.Cut(path, "/")
	return nested && (layout.Shard == nil || len(folder) != layout.Shard.Len()) && isLink(b, folder)
}

func isLink(b backend.Backend, path string) bool {
	if b.Traits().Remote {
		return false
	}
	info, err := os.Lstat(b.Location(path))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
