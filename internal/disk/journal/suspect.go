package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// ErrTorn is a file that a power cut left unfinished. It counts as absent.
var ErrTorn = fmt.Errorf("never finished: %w", fs.ErrNotExist)

// Checksum is the attribute that lets recovery check a file whose name is not its hash.
func Checksum(data []byte) []byte { return binary.BigEndian.AppendUint64(nil, xxh3.Hash(data)) }

// NewChecksum is Checksum for a stream.
func NewChecksum() hash.Hash { return xxh3.New() }

// doubts is what recovery has yet to deal with. It is replaced, never changed.
type doubts struct {
	crashes []crash
	progress
}

// InDoubt says whether a directory may hold torn files.
func (j *Journal) InDoubt(dir string) bool {
	d := j.recovery.doubts.Load()
	return d != nil && dir != "." && dir[0] != '.' && d.Dirs[dir] != wholeDir
}

// HideTorn fails with [ErrTorn] if the file is a suspect and is not whole. Every
// use of a file begins with it.
func (j *Journal) HideTorn(path string) error {
	d := j.recovery.doubts.Load()
	if d == nil || !j.InDoubt(tree.DirOf(path)) {
		return nil
	}
	_, _, err := j.examine(path, d.crashes)
	return err
}

// examine says whether a file was created in a crashed window, and whether in a
// hashed one. It checks the file if the page cache may since have been lost.
func (j *Journal) examine(path string, crashes []crash) (suspect, hashed bool, err error) {
	created, err := j.tree.Created(path)
	if err != nil {
		return false, false, err
	}
	mayBeTorn, tornHashed := false, false
	for _, c := range crashes {
		if !c.covers(created) {
			continue
		}
		info, err := j.tree.StatFile(path)
		if err != nil {
			return false, false, err
		}
		suspect, hashed = true, hashed || c.Hashed
		if !j.cacheSurvived(c, info) {
			mayBeTorn, tornHashed = true, tornHashed || c.Hashed
		}
	}
	if !mayBeTorn {
		return suspect, hashed, nil
	}
	whole, err := j.IsWhole(path, path, tornHashed)
	if err == nil && !whole {
		err = ErrTorn
	}
	return true, hashed, err
}

// cacheSurvived is true when only the process died. Its files are then whole,
// and one that is not was damaged afterwards, which is not ours to delete. A file
// system without syncfs may be a stacked one, whose mount outlasts the drive below it.
func (j *Journal) cacheSurvived(c crash, file sys.Info) bool {
	return j.tree.HasSyncfs && c.Mount != "" && c.Mount == j.tree.Mount && file.Device == j.tree.Device
}

// IsWhole implements [commit.Journal].
func (j *Journal) IsWhole(name, path string, hashed bool) (bool, error) {
	file, size, err := j.tree.OpenFile(name)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	file.DropCache() // after a failed flush, clean pages need not be on the drive
	content := io.NewSectionReader(file, 0, size)
	want, err := file.Checksum()
	if err != nil {
		return false, err
	}
	if want != nil {
		sum := NewChecksum()
		_, err = io.Copy(sum, content)
		return bytes.Equal(want, sum.Sum(nil)), err
	}
	if verify := j.recovery.verify.Load(); hashed && verify != nil {
		return (*verify)(path, content)
	}
	return true, nil
}
