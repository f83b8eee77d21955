//go:build amd64 || arm64

package sys

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fstatat keeps the C string on the stack. Allocating it is a twentieth of a Has.
func fstatat(dir int, name string, st *unix.Stat_t, flags int) error {
	var text [128]byte
	if len(name) >= len(text) || strings.IndexByte(name, 0) >= 0 {
		return unix.Fstatat(dir, name, st, flags)
	}
	copy(text[:], name)
	_, _, errno := syscall.Syscall6(unix.SYS_NEWFSTATAT, uintptr(dir), uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(st)), uintptr(flags), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
