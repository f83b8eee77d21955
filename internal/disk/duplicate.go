package disk

import (
	"context"
	"io"

	"github.com/caslfs/flatfs/backend"
)

// Duplicate durably gives one path the bytes of another. Unlike a Write it needs
// space only on the file system of to, and none if to has those bytes already.
func (d *Disk) Duplicate(_ context.Context, from, to string) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if err := d.hideTorn(from); err != nil {
		return d.readError(from, err)
	}
	file, size, err := d.openFile(from)
	if err != nil {
		return d.readError(from, err)
	}
	defer func() { _ = file.Close() }()
	state, err := d.renew(to, io.NewSectionReader(file, 0, size))
	if err == nil && state != renewed {
		var t *temp
		if t, err = d.flushedCopy(folderOf(to), io.NewSectionReader(file, 0, size), false); err == nil {
			err = d.replaceWith(t, to)
			t.release()
		}
	}
	if err != nil {
		return d.writeError(to, err)
	}
	return d.conclude([]change{{path: to, data: true}}, backend.Sync, nil)
}
