package disk_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ipfs/go-cid"
	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/fsck"
)

// refuseHardLinks makes linkat fail in all threads, for the rest of the process's life.
func refuseHardLinks(t *testing.T, errno unix.Errno) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LINKAT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, err := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); err != 0 {
		t.Skip("needs seccomp:", err)
	}
	if err := os.Link(os.Args[0], filepath.Join(t.TempDir(), "link")); !errors.Is(err, errno) {
		t.Fatalf("under the filter, a link gave %v", err)
	}
}

// Android lets an app make unnamed files, and then refuses to name them.
func TestWhereHardLinksAreRefused(t *testing.T) {
	const child = "CASLFS_TEST_NO_LINKS"
	for _, errno := range []unix.Errno{unix.EPERM, unix.EACCES} {
		t.Run(unix.ErrnoName(errno), func(t *testing.T) {
			if os.Getenv(child) == "" {
				command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
				command.Env = append(os.Environ(), child+"=1")
				if out, err := command.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				} else if bytes.Contains(out, []byte("--- SKIP")) {
					t.Skipf("%s", out)
				}
				return
			}
			refuseHardLinks(t, errno)
			eachSetup(t, writeWithoutLinks)
			t.Run("tools", maintainWithoutLinks)
		})
	}
}

func writeWithoutLinks(t *testing.T, s setup) {
	dir := t.TempDir()
	store := s.open(t, dir)
	batch := store.NewBatch()
	for n := range 8 {
		must(t, batch.PutBlock(t.Context(), blockOf(n).cid, blockOf(n).data))
	}
	must(t, errors.Join(batch.Commit(t.Context()), store.Close()))

	store = s.open(t, dir)
	putBlocks(t, store, 6, 16)
	second, large := block{cid.NewCidV1(cid.DagCBOR, blockOf(0).cid.Hash()), blockOf(0).data}, sizedBlock(99, 2<<20)
	for _, b := range []block{second, large} {
		must(t, store.PutBlockReader(t.Context(), b.cid, bytes.NewReader(b.data)))
		if data, err := os.ReadFile(fileOf(t, dir, s.format, b)); !bytes.Equal(data, b.data) {
			t.Errorf("the file of %s: %v", b.cid, err)
		}
	}
	wantWhole(t, store, 0, 16)
	wantTidy(t, store, dir)
}

func maintainWithoutLinks(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	store := plain.open(t, dir)
	putBlocks(t, store, 0, 4)
	must(t, store.Close())
	casl := flatfs.Layout{Format: flatfs.CASL}
	source, target := openDisk(t, dir, systems["tuned"]), openDisk(t, copied, systems["tuned"])
	_, err := convert.Into(t.Context(), source, target, convert.Options{To: casl})
	must(t, errors.Join(err, source.Close(), target.Close()))
	d := openDisk(t, dir, systems["portable"])
	_, err = convert.InPlace(t.Context(), d, convert.Options{To: casl})
	must(t, errors.Join(err, d.Close()))

	s := setup{system: "tuned", format: flatfs.CASL}
	must(t, os.Truncate(fileOf(t, dir, s.format, blockOf(0)), 1))
	d = openDisk(t, dir, systems["tuned"])
	outcome, err := fsck.Repair(t.Context(), d, fsck.RepairOptions{From: []fsck.Source{fsck.FromStore(s.open(t, copied))}})
	must(t, errors.Join(err, d.Close()))
	if kept, _ := os.ReadDir(filepath.Join(dir, fsck.QuarantineFolder)); outcome.Actions[fsck.Restored] != 1 || len(kept) == 0 {
		t.Errorf("repair did %v, and kept %v", outcome.Actions, kept)
	}
	wantWhole(t, s.open(t, dir), 0, 4)
}
