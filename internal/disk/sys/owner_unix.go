//go:build unix

package sys

import (
	"os"

	"golang.org/x/sys/unix"
)

// owner is who new files belong to when root works in another user's store.
// Without it, one command under sudo would leave files that the node cannot read.
// A nil owner changes nothing, and neither does a file system without owners.
type owner struct{ user, group int }

func inheritedOwner(root string) *owner {
	var st unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(root, &st) != nil || st.Uid == 0 {
		return nil
	}
	return &owner{int(st.Uid), int(st.Gid)}
}

func (o *owner) id() int {
	if o == nil {
		return 0
	}
	return o.user
}

func (o *owner) giveFile(fd int) {
	if o != nil {
		_ = unix.Fchown(fd, o.user, o.group)
	}
}

func (o *owner) giveDir(path string) {
	if o != nil {
		_ = unix.Lchown(path, o.user, o.group)
	}
}
