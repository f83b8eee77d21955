//go:build darwin || freebsd || netbsd

package sys

import "golang.org/x/sys/unix"

const errNoAttribute = unix.ENOATTR
