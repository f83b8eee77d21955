package powercut

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// ballast is a directory of the files that fill a volume.
func (v *Volume) ballast(name string) string {
	dir := filepath.Join(v.Dir, ".ballast")
	if err := os.Mkdir(dir, 0o700); err == nil { // now, as there may be no inode for it later
		v.must(os.WriteFile(filepath.Join(dir, "space"), nil, 0o600))
	}
	return filepath.Join(dir, name)
}

// FillSpace takes all the space, root's reserve included, and then gives back so many bytes.
func (v *Volume) FillSpace(leave int64) {
	v.t.Helper()
	file, err := os.OpenFile(v.ballast("space"), os.O_WRONLY, 0)
	v.must(err)
	defer func() { _ = file.Close() }()
	v.must(unix.Syncfs(int(file.Fd()))) // what was deleted becomes free
	size, err := file.Seek(0, io.SeekEnd)
	v.must(err)
	for step := int64(64 << 20); step >= 4096; {
		if err := unix.Fallocate(int(file.Fd()), 0, size, step); errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else {
			v.must(err)
			size += step
		}
	}
	if leave == 0 {
		return
	}
	// Count as df does, without the reserve.
	var volume unix.Statfs_t
	for free := int64(0); free < leave && size > 0; free = int64(volume.Bavail) * 4096 {
		size = max(size-(leave-free), 0)
		v.must(errors.Join(file.Truncate(size), file.Sync(), unix.Statfs(v.Dir, &volume)))
	}
}

// FillInodes takes all but so many inodes of an ext4 volume.
func (v *Volume) FillInodes(leave int) {
	v.t.Helper()
	prefix, made := v.ballast(rand.Text()[:6]), 0
	for ; ; made++ {
		if err := os.WriteFile(prefix+strconv.Itoa(made), nil, 0o600); errors.Is(err, unix.ENOSPC) {
			break
		} else {
			v.must(err)
		}
	}
	for i := range min(leave, made) {
		v.must(os.Remove(prefix + strconv.Itoa(i)))
	}
}

// Empty gives back what FillSpace and FillInodes took.
func (v *Volume) Empty() {
	v.t.Helper()
	v.must(os.RemoveAll(v.ballast("")))
}
