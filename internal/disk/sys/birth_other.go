//go:build !(darwin || freebsd || netbsd)

package sys

import (
	"io/fs"
	"time"
)

// birthOf does not use Windows's creation time, which a new file can inherit
// from one that had its name a moment ago.
func birthOf(fs.FileInfo) time.Time { return time.Time{} }
