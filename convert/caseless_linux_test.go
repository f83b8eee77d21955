package convert

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// exFAT ignores letter case, as macOS and Windows do, and has no hard links.
func TestOnExFAT(t *testing.T) {
	if _, err := exec.LookPath("mount.exfat-fuse"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root, exfat-fuse and exfatprogs")
	}
	system := func(name string, args ...string) string {
		output, err := exec.Command(name, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", name, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	image, dir := filepath.Join(t.TempDir(), "disk.img"), t.TempDir()
	system("truncate", "-s", "64M", image)
	system("mkfs.exfat", image)
	device := system("losetup", "--find", "--show", image)
	defer system("losetup", "--detach", device)
	system("mount.exfat-fuse", device, dir)
	defer system("umount", dir)

	f := storetest.New(t, dir, flatFS, 300)
	for _, to := range []flatfs.Layout{casl, flatFS} {
		f, _ = convert(f, dir, Options{To: to})
		wantExactly(f, 300, nil)
	}
}
