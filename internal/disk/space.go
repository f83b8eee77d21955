package disk

import (
	"context"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Space implements [backend.Local].
func (d *Disk) Space(_ context.Context, dir string) (backend.Space, error) {
	space, err := sys.SpaceAt(d.Location(dir))
	if absent(err) {
		err = fs.ErrNotExist
	}
	return backend.Space{Device: space.Device, Unit: space.Unit, Bytes: space.Bytes, Inodes: space.Inodes, Owner: d.traits.Owner}, d.pathError("statfs", dir, err)
}
