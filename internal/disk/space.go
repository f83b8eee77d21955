package disk

import (
	"context"
	"io/fs"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Space describes the file system that holds a directory.
type Space struct {
	sys.Space
	// Owner is the user that new files are given to. A hard link cannot cross owners.
	Owner int
}

// Space fails with [fs.ErrNotExist] for a missing directory, and with
// [errors.ErrUnsupported] where the system gives no figures. The root is ".".
func (d *Disk) Space(_ context.Context, dir string) (Space, error) {
	space, err := sys.SpaceAt(d.Location(dir))
	if absent(err) {
		err = fs.ErrNotExist
	}
	return Space{space, d.traits.Owner}, d.pathError("statfs", dir, err)
}
