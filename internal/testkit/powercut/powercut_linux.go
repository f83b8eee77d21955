// Package powercut gives tests a real journalled file system and cuts its power.
// A cut drops whatever had not reached the disk. It does not model a drive that
// reorders or tears writes.
package powercut

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// FileSystems are the kinds that New makes.
var FileSystems = []string{"ext4", "xfs"}

// Rounds is how many seeded cuts a test should make: usual, times $CASLFS_TEST_CUTS.
func Rounds(usual int) int {
	factor, _ := strconv.Atoi(os.Getenv("CASLFS_TEST_CUTS"))
	return usual * max(factor, 1)
}

// Volume is a scratch image on a loop device.
type Volume struct {
	// Dir is where it is mounted.
	Dir string

	t             testing.TB
	image, device string
	mounted       bool
}

// New mounts a fresh image until the test ends. XFS needs at least 300 MiB.
// Without root or the mkfs program, it skips the test.
func New(t testing.TB, fileSystem string, size int64) *Volume {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a scratch image")
	}
	mkfs, err := exec.LookPath("mkfs." + fileSystem)
	if err != nil {
		t.Skipf("needs mkfs.%s", fileSystem)
	}
	scratch := t.TempDir()
	v := &Volume{Dir: filepath.Join(scratch, "mnt"), t: t, image: filepath.Join(scratch, "disk.img")}
	v.must(os.Mkdir(v.Dir, 0o755))
	v.must(os.WriteFile(v.image, nil, 0o600))
	v.must(os.Truncate(v.image, size))
	if fileSystem == "ext4" { // or the kernel goes on writing tables in the background
		v.run(mkfs, "-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", v.image)
	} else {
		v.run(mkfs, "-q", v.image)
	}
	v.device = v.run("losetup", "--find", "--show", "--direct-io=on", v.image)
	t.Cleanup(func() {
		if v.mounted && v.unmount() != nil {
			_ = unix.Unmount(v.Dir, unix.MNT_DETACH) // a failed test has left files open
		}
		v.run("losetup", "--detach", v.device)
	})
	v.Remount()
	return v
}

// Remount mounts the volume afresh. Every file on it must have been closed.
func (v *Volume) Remount(options ...string) {
	v.t.Helper()
	if v.mounted {
		v.must(v.unmount())
	}
	v.run("mount", "-o", strings.Join(append([]string{"defaults"}, options...), ","), v.device, v.Dir)
	v.mounted = true
}

// unmount waits for killed processes to let go.
func (v *Volume) unmount() (err error) {
	for range 200 {
		if err = unix.Unmount(v.Dir, 0); err == nil {
			v.mounted = false
			break
		}
		time.Sleep(25 * time.Millisecond)
	}
	return err
}

// CommitJournal does what any other program's fsync does: it makes new names
// durable ahead of their unwritten data, which is the worst case for a cut.
func (v *Volume) CommitJournal() {
	v.t.Helper()
	file, err := os.CreateTemp(v.Dir, ".unrelated")
	v.must(err)
	_, err = file.WriteString("x")
	v.must(err)
	v.must(file.Sync())
	v.must(file.Close())
}

// PowerOff stops the file system dead. Later calls on it fail, until Remount.
func (v *Volume) PowerOff() {
	v.t.Helper()
	const (
		shutDown   = 0x8004587d // FS_IOC_SHUTDOWN
		noLogFlush = 2
	)
	dir, err := os.Open(v.Dir)
	v.must(err)
	defer func() { _ = dir.Close() }()
	// The call stops whichever file system it is aimed at: make sure that it is ours.
	var mounted, device unix.Stat_t
	v.must(unix.Fstat(int(dir.Fd()), &mounted))
	v.must(unix.Stat(v.device, &device))
	if mounted.Dev != device.Rdev {
		v.t.Fatalf("%s is not the scratch image on %s", v.Dir, v.device)
	}
	v.must(unix.IoctlSetPointerInt(int(dir.Fd()), shutDown, noLogFlush))
}

// Cut is CommitJournal, PowerOff and Remount.
func (v *Volume) Cut() {
	v.t.Helper()
	v.CommitJournal()
	v.PowerOff()
	v.Remount()
}

func (v *Volume) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (v *Volume) run(name string, args ...string) string {
	v.t.Helper()
	var stderr strings.Builder
	command := exec.Command(name, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		v.must(fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, &stderr))
	}
	return strings.TrimSpace(string(stdout))
}
