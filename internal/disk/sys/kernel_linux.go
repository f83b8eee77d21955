package sys

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// classify gives the HasSyncfs and LogsLinks traits. The first leaves out FUSE, network
// and stacked file systems, where syncfs may do nothing, and kernels before 5.8,
// where it reports no write errors.
func classify(fd int) (hasSyncfs, logsLinks bool) {
	var (
		system       unix.Utsname
		volume       unix.Statfs_t
		major, minor int
	)
	if unix.Uname(&system) != nil || unix.Fstatfs(fd, &volume) != nil {
		return false, false
	}
	if _, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor); err != nil {
		return false, false
	}
	switch uint32(volume.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return major > 5 || major == 5 && minor >= 8, uint32(volume.Type) == unix.XFS_SUPER_MAGIC
	}
	return false, false
}

// mountIdentity joins the boot's ID to the mount's, which Linux 6.8 and later
// never reuse within a boot, and to the file system's, which tells a Btrfs
// snapshot from its source on the same mount.
func mountIdentity(fd int) string {
	var (
		st     unix.Statx_t
		volume unix.Statfs_t
	)
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID_UNIQUE, &st)
	if err != nil || st.Mask&unix.STATX_MNT_ID_UNIQUE == 0 || unix.Fstatfs(fd, &volume) != nil {
		return ""
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s/%d/%08x%08x", bytes.TrimSpace(boot), st.Mnt_id, uint32(volume.Fsid.Val[0]), uint32(volume.Fsid.Val[1]))
}

// UnwrittenBytes is how much the whole machine has yet to write to its drives.
func UnwrittenBytes() (total int64, known bool) {
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, false
	}
	for _, field := range []string{"\nDirty:", "\nWriteback:"} {
		var kib int64
		_, rest, _ := bytes.Cut(text, []byte(field))
		if _, err := fmt.Fscan(bytes.NewReader(rest), &kib); err != nil {
			return 0, false
		}
		total += kib << 10
	}
	return total, true
}
