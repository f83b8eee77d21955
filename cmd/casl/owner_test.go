//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/location"
	"github.com/caslfs/flatfs/internal/owner"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func (c cli) refusesGC(message string) outcome {
	c.t.Helper()
	return c.exits(exitFailure, message, "gc", "--delete", "--grace", "0", c.put("root"))
}

// runAdvice gives a shell the command with which a message ends.
func (c cli) runAdvice(refusal outcome) {
	c.t.Helper()
	_, advice, _ := strings.Cut(refusal.stderr, "run: casl ")
	if output, err := exec.CommandContext(c.t.Context(), "sh", "-c", c.process().Path+" "+advice).CombinedOutput(); err != nil || advice == "" {
		c.t.Fatalf("casl %s: %v\n%s", advice, err, output)
	}
}

// linkedRepo is a stock repo whose blocks are on another disk, and casl on that directory.
func linkedRepo(t *testing.T) (repoWithFile, cli) {
	r, elsewhere := newRepoWithFile(t), filepath.Join(t.TempDir(), "blocks")
	storetest.Must(t, os.Rename(r.Blocks(), elsewhere))
	storetest.Must(t, os.Symlink(elsewhere, r.Blocks()))
	return r, r.casl.at(elsewhere)
}

func lockRepo(t *testing.T, root string) (unlock func() error) {
	lock, err := (&kuborepo.Repo{Root: root}).Lock()
	storetest.Must(t, err)
	return lock.Close
}

func copyTree(t *testing.T, from string) string {
	to := filepath.Join(t.TempDir(), "copy")
	storetest.Must(t, exec.CommandContext(t.Context(), "cp", "-RP", from, to).Run())
	return to
}

func TestGCLeavesStockKubosLinkedBlocksAlone(t *testing.T) {
	r, bare := linkedRepo(t)
	bare.refusesGC("init --adopt")
	bare.ok("gc", bare.put("root"))
	r.casl.exits(exitFailure, "Kubo repo", "init", "--adopt")
	r.casl.at(r.Blocks()).exits(exitFailure, "Kubo repo", "init", "--adopt")
	r.wantFile()
}

func TestAClaimLeadsToItsRepo(t *testing.T) {
	r, bare := linkedRepo(t)
	r.casl.ok("init")
	bare.refusesGC("ipfs repo gc")
	bare.exits(exitFailure, "ipfs repo gc", "init", "--adopt")
	bare.exits(exitFailure, "ipfs repo gc", "init", "--adopt", "--release-claim", r.Path)

	unlock := lockRepo(t, r.Path)
	for _, name := range []cli{bare, bare.at(copyTree(t, r.Path))} { // the repo's copy shares the blocks
		name.exits(exitFailure, "stop it first", "rm", r.root)
		name.exits(exitFailure, "stop it first", "repair")
		name.exits(exitFailure, "stop it first", "convert", "--to", "casl")
	}
	newFlatFS(t).exits(exitFailure, "stop it first", "convert", "--to", "flatfs", bare.store)

	// A copy of the blocks has the claim too, and must not be taken for the repo's.
	copied := bare.at(copyTree(t, bare.store))
	copied.ok("rm", r.root)
	copied.ok("convert", "--to", "casl")
	copied.runAdvice(copied.refusesGC("--release-claim"))
	copied.ok("gc", "--delete", "--grace", "0", copied.put("root"))
	storetest.Must(t, unlock())

	bare.ok("convert", "--to", "flatfs", "--shard", "next-to-last/3")
	r.Run("repo", "gc")
	r.Run("repo", "verify")
	r.wantFile()
}

func TestACopyOfAWholeRepoIsItsOwn(t *testing.T) {
	r := newRepoWithFile(t)
	r.casl.ok("init")
	copied := r
	copied.Path = copyTree(t, r.Path)
	unlock := lockRepo(t, r.Path)
	r.casl.at(copied.Blocks()).ok("convert", "--to", "flatfs", "--shard", "next-to-last/3")
	r.casl.at(copied.Blocks()).exits(exitFailure, "ipfs repo gc", "init", "--adopt", "--release-claim", r.Path)
	storetest.Must(t, unlock())
	r.wantFile()
	copied.wantFile()
}

func (c cli) claimFor(repo string) {
	place, err := location.Parse(c.store)
	storetest.Must(c.t, err)
	b, err := place.Backend(c.t.Context(), toChange)
	storetest.Must(c.t, err)
	storetest.Must(c.t, errors.Join(owner.ClaimForKubo(c.t.Context(), b, repo), b.Close()))
}

func TestAClaimInABucket(t *testing.T) {
	c := newCLI(t).at(s3test.Start(t).URL())
	root := c.put("root")
	spec := scratchFile(t, kuborepo.SpecFile, fmt.Sprintf(`{"mounts":[{"mountpoint":"/blocks","type":"casl","path":"%s/"}]}`, c.store))
	repo := filepath.Dir(spec)
	c.claimFor(repo)
	c.refusesGC("ipfs repo gc")
	unlock := lockRepo(t, repo)
	c.exits(exitFailure, "stop it first", "rm", root)
	storetest.Must(t, errors.Join(unlock(), os.Remove(spec)))
	c.runAdvice(c.exits(exitFailure, "another machine", "rm", root))
	c.ok("rm", root)
}

func TestAClaimWhoseRepoIsGone(t *testing.T) {
	c, gone := newCLI(t), filepath.Join(t.TempDir(), "it's $gone")
	root := c.put("root")
	c.claimFor(gone)
	c.ok("verify")
	c.exits(exitFailure, "another machine", "repair")
	c.exits(exitFailure, "another machine", "init", "--adopt")
	c.exits(exitFailure, "not that of", "init", "--adopt", "--release-claim", c.store)
	refusal := c.refusesGC("another machine")

	// A node in a container has another path, but holds the store's lock.
	node, err := flatfs.OpenStore(t.Context(), c.store, toChange)
	storetest.Must(t, err)
	c.exits(exitFailure, "in use", "init", "--adopt", "--release-claim", gone)
	storetest.Must(t, node.Close())

	c.runAdvice(refusal)
	c.ok("gc", "--delete", root)
}

func TestAdoption(t *testing.T) {
	c := newCLI(t).at(filepath.Join(t.TempDir(), "my store"))
	storetest.New(t, c.store, flatFSLayout, 3)
	converted := newCLI(t)
	c.ok("init")
	c.ok("convert", "--to", "casl", converted.store)
	converted.refusesGC("init --adopt")
	c.runAdvice(c.refusesGC("init --adopt"))
	root := c.put("root")
	if c.ok("gc", "--delete", "--grace", "0", root); c.ok("ls") != root {
		t.Error("the garbage is still there")
	}
	converted = newCLI(t)
	c.ok("convert", "--to", "casl", converted.store)
	converted.ok("gc", "--delete", root)

	storetest.Must(t, os.Truncate(filepath.Join(c.store, owner.File), 2))
	c.refusesGC("damaged")
	c.exits(exitFailure, "damaged", "init", "--adopt")
	c.exits(exitFailure, "damaged", "rm", root)
	c.ok("get", root)
}

func TestAClaimDuringTheMarkingStopsTheSweep(t *testing.T) {
	c := newCLI(t)
	root, block := c.put("root"), c.put("now pinned")
	store, err := flatfs.OpenStore(t.Context(), c.store, toChange)
	storetest.Must(t, err)
	defer store.Close()
	_, err = dag.Collect(t.Context(), store, []cid.Cid{cid.MustParse(root)}, dag.CollectOptions{
		Delete: true, Grace: dag.NoGrace,
		Progress: func(int64) { _ = owner.ClaimForKubo(t.Context(), store.Backend(), t.TempDir()) },
	})
	if c.ok("has", block); !errors.Is(err, dag.ErrKuboRepo) {
		t.Errorf("got %v", err)
	}
}
