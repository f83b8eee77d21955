package disk

import (
	"context"
	"errors"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// ListHidden gives the names in a directory that List leaves out. A missing one has none.
func (d *Disk) ListHidden(_ context.Context, dir string) (names []string, err error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	if _, err := d.fs.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if info, err := d.fs.Stat(dir); unresolved(err) || err == nil && info.Type != sys.Dir {
		return nil, d.pathError("list", dir, backend.ErrNotDir)
	}
	entries, err := d.entriesOf(dir)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, d.pathError("list", dir, err)
}
