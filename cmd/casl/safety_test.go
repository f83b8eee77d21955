//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// Ways in which a command could cost live data, or pass a partial store for whole.

func (c cli) line(args ...string) string { return strings.TrimSpace(c.ok(args...)) }

func newFlatFS(t *testing.T) cli {
	c := newCLI(t)
	c.ok("init", "--layout", "flatfs")
	return c
}

func TestGCKnowsARepoByOtherSigns(t *testing.T) {
	r := newRepoWithFile(t)
	elsewhere := filepath.Join(t.TempDir(), "disk")
	storetest.Must(t, os.Rename(r.Blocks(), elsewhere))
	storetest.Must(t, os.Symlink(elsewhere, r.Blocks()))
	t.Setenv("IPFS_PATH", r.Path)
	r.casl.at(elsewhere).exits(exitFailure, "Kubo repo", "gc", "--delete", "--grace", "0", "bafkqaaa")

	storetest.Must(t, os.Truncate(filepath.Join(r.Path, kuborepo.SpecFile), 0))
	r.casl.at(r.Blocks()).exits(exitFailure, "Kubo repo", "gc", "--delete", "--grace", "0", "bafkqaaa")
	r.casl.at(r.Blocks()).ok("has", r.root)
}

func TestGCRefusesARawRootWithAMissingChild(t *testing.T) {
	c, tree := newFlatFS(t), t.TempDir()
	storetest.Must(t, os.Mkdir(filepath.Join(tree, "sub"), 0o700))
	storetest.Must(t, os.WriteFile(filepath.Join(tree, "sub", "file"), []byte("live"), 0o600))
	root, err := flatfs.ParseCID(c.line("add", tree))
	storetest.Must(t, err)
	c.ok("rm", c.line("add", filepath.Join(tree, "sub")))
	c.exits(exitNo, "nothing was deleted", "gc", "--delete", "--grace", "0", flatfs.Key(root).String())
}

func TestAnUnmountedShardStopsConvert(t *testing.T) {
	c := newFlatFS(t)
	c.put("elsewhere")
	shard := filepath.Dir(c.line("path", c.put("hello")))
	storetest.Must(t, os.RemoveAll(shard))
	storetest.Must(t, os.Symlink(filepath.Join(t.TempDir(), "unmounted"), shard))
	c.exits(exitFailure, "not there", "convert", "--to", "casl")
	if out := c.run("verify"); out.status != exitNo || !strings.Contains(out.stdout, "unreadable") {
		t.Error(out)
	}
}

func TestConvertIntoAStoreRenewsAndHeals(t *testing.T) {
	source, target := newFlatFS(t), newCLI(t)
	old, damaged := source.put("old"), source.put("hello")
	storetest.Must(t, os.Chtimes(source.line("path", old), time.Time{}, time.Now().AddDate(0, 0, -3)))
	storetest.Must(t, os.WriteFile(target.line("path", target.put("hello")), []byte("jello"), 0o600))
	source.ok("convert", "--to", "casl", target.store)
	target.ok("gc", "--delete", target.put("root"))
	if got := target.ok("get", old, damaged); got != "oldhello" {
		t.Errorf("got %q", got)
	}
	source.exits(exitFailure, "Kubo empties", "convert", "--to", "casl", filepath.Join(source.store, ".temp", "x"))
}

func TestLinkedFilesAndFolders(t *testing.T) {
	c := newFlatFS(t)
	linked, foreign := c.put("linked"), newCLI(t).put("foreign")
	outside := filepath.Join(filepath.Dir(c.store), "outside")
	storetest.Must(t, os.Mkdir(outside, 0o700))
	storetest.Must(t, os.WriteFile(filepath.Join(outside, foreign), []byte("foreign"), 0o600))
	storetest.Must(t, os.Symlink(outside, filepath.Join(c.store, "backup")))
	storetest.Must(t, os.Rename(c.line("path", linked), filepath.Join(outside, "target")))
	storetest.Must(t, os.Symlink("../outside/target", filepath.Join(c.store, linked)))
	c.ok("repair")
	c.ok("convert", "--to", "casl")
	if _, err := os.Stat(filepath.Join(outside, foreign)); err != nil || c.ok("get", linked) != "linked" {
		t.Errorf("the file outside the store: %v", err)
	}
}

func TestExtractKeepsAFileInAFoldersWay(t *testing.T) {
	c, precious := newCLI(t), scratchFile(t, "out", "precious")
	c.exits(exitFailure, "in the way", "extract", "--force", "-o", precious, c.line("add", t.TempDir()))
	if data, _ := os.ReadFile(precious); string(data) != "precious" {
		t.Errorf("the file now holds %q", data)
	}
}

func TestRepairHoldsAFolderBelowALostMFSRoot(t *testing.T) {
	r := newRepoWithFile(t)
	mfsRoot := r.Run("files", "stat", "--hash", "/")
	saved := r.Pipe(nil, "block", "get", mfsRoot)
	r.Run("repo", "gc")
	for _, c := range []string{mfsRoot, r.root} {
		storetest.Must(t, os.Truncate(r.casl.line("path", c), 0))
	}
	r.casl.exits(exitNo, "", "repair")
	r.casl.fed(string(saved)).ok("put", "--codec", "dag-pb", "-")
	before := r.casl.ok("ls")
	if _, _, err := r.Try(nil, "repo", "gc"); err == nil || len(r.casl.ok("ls")) < len(before) {
		t.Errorf("GC went on below the lost folder: %v", err)
	}
}
