//go:build unix

package kuborepo

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a run under sudo from leaving a file that the node cannot read.
func copyOwner(file *os.File, model fs.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	have, want := info.Sys().(*syscall.Stat_t), model.Sys().(*syscall.Stat_t)
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil
	}
	err = file.Chown(int(want.Uid), int(want.Gid))
	if have.Uid == want.Uid && model.Mode()&0o070 == 0 {
		return nil // a group that we are not in, and that had no access
	}
	return err
}
