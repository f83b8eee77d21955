//go:build unix

package flatfs_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ipfs/go-datastore/query"
)

// unprivileged is everywhere for a test of permissions, which do not bind root.
func unprivileged(t *testing.T, test func(rig)) {
	if os.Geteuid() != 0 {
		everywhere(t, test)
		return
	}
	const nobody = 65534
	dir := t.TempDir()
	binary := filepath.Join(dir, "test")
	equal(t, "setup", errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chown(dir, nobody, nobody),
		os.WriteFile(binary, must(os.ReadFile(must(os.Executable()))), 0o755)), nil)
	child := exec.Command(binary, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Dir, child.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestUnreadableLostAndFoundIsIgnored(t *testing.T) {
	unprivileged(t, func(r rig) {
		r.ok(os.Mkdir(r.path("lost+found"), 0))
		s, b := r.open(), newBlock(0, 10)
		r.put(s, b)
		r.lists(s, b)
		r.ok(s.Scrub(ctx))
	})
}

func TestUnreadableShardIsNamed(t *testing.T) {
	unprivileged(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.plant(b)
		shardDir := r.path(r.name(b)[:2])
		r.ok(os.Chmod(shardDir, 0))
		defer func() { r.ok(os.Chmod(shardDir, 0o755)) }()
		for _, err := range []error{
			errorOf(entries(s.Datastore(), query.Query{KeysOnly: true})), errorOf(collect(s.All(ctx))), errorOf(collect(s.Blocks(ctx))),
			s.Check(ctx), errorOf(s.Get(ctx, b.cid)), errorOf(s.Has(ctx, b.cid)),
		} {
			fails(r, err, fs.ErrPermission, shardDir)
		}
	})
}
