package infile

import (
	"io/fs"
	"syscall"
)

// inodeChanged catches a writer that puts the modification time back. A new or a
// removed link also changes the inode, and leaves the content alone.
func inodeChanged(before, now fs.FileInfo) bool {
	a, b := before.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t)
	return a.Ctim != b.Ctim && a.Nlink == b.Nlink
}
