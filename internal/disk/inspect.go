package disk

import (
	"context"
	"errors"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// The methods of [backend.Local] that only look.

// Usage implements [backend.Local].
func (d *Disk) Usage(ctx context.Context) (backend.Usage, error) {
	if err := d.calls.enter(); err != nil {
		return backend.Usage{}, err
	}
	defer d.calls.leave()
	if err := d.journal.Scan(); err != nil {
		return backend.Usage{}, err
	}
	return d.usage.Get(ctx)
}

// AuditUsage implements [backend.Local].
func (d *Disk) AuditUsage(ctx context.Context, count func() (least, most int64, err error)) (saved int64, wrong bool, err error) {
	if err := d.calls.enter(); err != nil {
		return 0, false, err
	}
	defer d.calls.leave()
	return d.usage.Audit(ctx, count)
}

// AbandonedTemps implements [backend.Local].
func (d *Disk) AbandonedTemps(context.Context) ([]string, error) {
	if err := d.calls.enter(); err != nil {
		return nil, err
	}
	defer d.calls.leave()
	return d.journal.AbandonedTemps()
}

// IsLink implements [backend.Local].
func (d *Disk) IsLink(path string) bool {
	link, _ := d.tree.IsLink(path)
	return link
}

// ListHidden implements [backend.Local].
func (d *Disk) ListHidden(_ context.Context, dir string) (names []string, err error) {
	if err := d.calls.enter(); err != nil {
		return nil, err
	}
	defer d.calls.leave()
	if _, err := d.tree.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if info, err := d.tree.Stat(dir); tree.Unresolved(err) || err == nil && info.Type != sys.Dir {
		return nil, d.tree.PathError("list", dir, backend.ErrNotDir)
	}
	entries, err := d.tree.Entries(dir)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, d.tree.PathError("list", dir, err)
}

// Space implements [backend.Local].
func (d *Disk) Space(_ context.Context, dir string) (backend.Space, error) {
	space, err := sys.SpaceAt(d.Location(dir))
	if tree.Absent(err) {
		err = fs.ErrNotExist
	}
	space.Owner = d.tree.Owner
	return space, d.tree.PathError("statfs", dir, err)
}
