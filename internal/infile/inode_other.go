//go:build !linux

package infile

import "io/fs"

func inodeChanged(_, _ fs.FileInfo) bool { return false }
