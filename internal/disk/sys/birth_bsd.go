//go:build darwin || freebsd || netbsd

package sys

import (
	"io/fs"
	"syscall"
	"time"
)

func birthOf(info fs.FileInfo) time.Time {
	if st, ok := info.Sys().(*syscall.Stat_t); ok && st.Birthtimespec.Sec > 0 {
		return time.Unix(st.Birthtimespec.Unix())
	}
	return time.Time{}
}
