package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func TestPublishedBlocksSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	ours := kubotest.Ours(t)
	volume := powercut.New(t, "ext4", volumeSize)
	r, source := settledRepo(t, volume, ours, "flatfs"), kubotest.Init(t, ours)
	data := noise(1, cutFileSize)
	root := add(source, data)
	car := source.Pipe(nil, "dag", "export", root)

	d := startDaemon(t, r, "--offline")
	r.Pipe(car, "dag", "import", "--pin-roots=false")
	r.Run("name", "publish", "--allow-offline", root)
	volume.CommitJournal()
	volume.PowerOff()
	d.kill()
	volume.Remount()
	must(t, os.RemoveAll(filepath.Join(r.Path, "api")))
	wantOutput(r, data, "cat", r.Run("name", "resolve"))
}

// The command ends too soon after it records the root for a cut to fall in
// between, so this looks at the order of its system calls, with a slow drive.
func TestChrootFlushesTheBlocksFirst(t *testing.T) {
	t.Parallel()
	strace, err := exec.LookPath("strace")
	if err != nil {
		t.Skip("needs strace")
	}
	ours := kubotest.Ours(t)
	volume := powercut.New(t, "ext4", volumeSize)
	r, source := settledRepo(t, volume, ours, "casl"), kubotest.Init(t, ours)
	dir := inMFSFolder(source, noise(1, cutFileSize))
	car := source.Pipe(nil, "dag", "export", dir)
	eventually(t, "a daemon is killed before its background flush", func() bool {
		crashing := startDaemon(t, r, "--offline")
		r.Run("repo", "gc")
		r.Pipe(car, "dag", "import", "--pin-roots=false")
		crashing.kill()
		return hasOpenWindow(t, r)
	})

	trace := filepath.Join(t.TempDir(), "trace")
	output, err := r.With(strace).Command("-f", "--seccomp-bpf", "-qq", "-o", trace, "-s", "80", "-e", "trace=write,syncfs",
		"-e", "inject=syncfs:delay_enter=2s", ours, "files", "chroot", "--confirm", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	calls, err := os.ReadFile(trace)
	must(t, err)
	flushed, recorded := regexp.MustCompile(`syncfs.*= 0`).FindIndex(calls), regexp.MustCompile(`/local/filesroot`).FindIndex(calls)
	if recorded == nil || flushed == nil || recorded[0] < flushed[0] {
		t.Errorf("the root was not recorded after the flush:\n%s", calls)
	}
}

// hasOpenWindow says whether a dead writer has left blocks that are not flushed.
func hasOpenWindow(t *testing.T, r kubotest.Repo) bool {
	sessions, err := filepath.Glob(filepath.Join(r.Blocks(), ".temp", "*.session"))
	must(t, err)
	return slices.ContainsFunc(sessions, func(path string) bool {
		record, _ := os.ReadFile(path)
		return bytes.Contains(record, []byte("since"))
	})
}
