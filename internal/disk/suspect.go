package disk

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// errTorn is a file that a power cut left unfinished. It counts as absent.
var errTorn = fmt.Errorf("never finished: %w", fs.ErrNotExist)

func (d *Disk) recovering() bool { return d.recovery.crashes.Load() != nil }

// hideTorn fails with errTorn if the file is a suspect and is not whole.
func (d *Disk) hideTorn(path string) error {
	_, err := d.examine(path)
	return err
}

// examine says whether a file was born in a crashed window, and checks it if
// the page cache may since have been lost.
func (d *Disk) examine(path string) (suspect bool, err error) {
	crashes := d.recovery.crashes.Load()
	if crashes == nil || folderOf(path) == "." || path[0] == '.' {
		return false, nil
	}
	born, err := d.fs.Born(path)
	if err != nil {
		return false, err
	}
	doubtful, hashed := false, false
	for _, c := range *crashes {
		if !c.covers(born) {
			continue
		}
		suspect = true
		info, err := d.statFile(path)
		if err != nil {
			return true, err
		}
		if !d.cacheSurvived(c, info) {
			doubtful, hashed = true, hashed || c.Hashed
		}
	}
	if doubtful {
		return true, d.checkWhole(path, path, hashed)
	}
	return suspect, nil
}

// cacheSurvived is true when only the process died. Its files are then whole,
// and one that is not was damaged afterwards, which is not ours to delete.
func (d *Disk) cacheSurvived(c crash, file sys.Info) bool {
	return c.Mount != "" && c.Mount == d.traits.Mount && file.Device == d.traits.Device
}

// checkWhole holds the file at name to its seal or, if hashed, to what path promises.
func (d *Disk) checkWhole(name, path string, hashed bool) error {
	file, size, err := d.openFile(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	file.DropCache() // after a failed flush, clean pages need not be on the drive
	content := io.NewSectionReader(file, 0, size)
	seal, err := file.Seal()
	if err != nil {
		return err
	}
	whole := true
	if judge := d.recovery.judge.Load(); seal == nil && hashed && judge != nil {
		whole, err = (*judge)(path, content)
	} else if seal != nil {
		sum := xxh3.New()
		_, err = io.Copy(sum, content)
		whole = bytes.Equal(seal, sealOf(sum.Sum64()))
	}
	if err == nil && !whole {
		return errTorn
	}
	return err
}
