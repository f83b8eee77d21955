package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func repair(t *testing.T, r kubotest.Repo, opts fsck.RepairOptions) {
	t.Helper()
	b, err := flatfs.OpenFolder(r.Blocks(), flatfs.Options{Exclusive: true})
	must(t, err)
	opts.Kubo = true
	_, err = fsck.Repair(t.Context(), b, opts)
	must(t, err)
	must(t, b.Close())
}

func remove(t *testing.T, r kubotest.Repo, block string) { must(t, os.Remove(blockFile(t, r, block))) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// wantGCToWork checks that GC succeeds, and removes a block that nothing keeps.
func wantGCToWork(t *testing.T, r kubotest.Repo) {
	t.Helper()
	garbage := blockFile(t, r, add(r, []byte("garbage"), "--pin=false"))
	if r.Run("repo", "gc"); exists(garbage) {
		t.Fatal("GC left the garbage")
	}
}

func TestALostMFSDirectoryProtectsItsChildren(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, kubotest.Repo, string){
		"dropped": func(t *testing.T, r kubotest.Repo, dir string) {
			flipBit(t, r, dir)
			r.Run("repo", "verify", "--drop")
			r.Run("repo", "verify")
		},
		"not healed": func(t *testing.T, r kubotest.Repo, dir string) {
			empty(t, r, dir)
			d := startDaemon(t, r)
			if output, err := d.Command("repo", "verify", "--heal", "--heal-timeout=100ms").CombinedOutput(); err == nil || !strings.Contains(string(output), "1 failed to heal") {
				t.Fatalf("%v: %s", err, output)
			}
			d.kill()
		},
		"vanished": remove,
	} {
		t.Run(name, func(t *testing.T) {
			inBothLayouts(t, func(t *testing.T, profile string) {
				r, data := kubotest.Init(t, kubotest.Ours(t), profile), noise(1, 50_000)
				dir := inMFSFolder(r, data)
				file := blockFile(t, r, children(r, dir)[0])
				block := r.Pipe(nil, "block", "get", dir)

				lose(t, r, dir)
				wantFailure(r, "casl repair --drop", "repo", "gc")
				r.Pipe(block, "block", "put", "--cid-codec=dag-pb")
				wantGCToWork(t, r)
				wantOutput(r, data, "files", "read", "/outer/inner/file")

				lose(t, r, dir)
				wantFailure(r, "casl repair --drop", "repo", "gc")
				if profile == "casl" {
					repair(t, r, fsck.RepairOptions{Drop: true})
				} else {
					r.Run("block", "rm", "--force", dir)
				}
				if wantGCToWork(t, r); exists(file) {
					t.Error("what was given up is still there")
				}
			})
		})
	}
}

// This build has never read the directory, so only the list of lost blocks knows of it.
func TestADroppedDirectoryOfStockKuboProtectsItsChildren(t *testing.T) {
	t.Parallel()
	stock := kubotest.Init(t, kubotest.Stock(t))
	dir, r := inMFSFolder(stock, noise(1, 50_000)), stock.With(kubotest.Ours(t))
	empty(t, r, dir)
	r.Run("repo", "verify", "--drop")
	wantFailure(r, "has lost it", "repo", "gc")
	must(t, os.WriteFile(filepath.Join(r.Blocks(), fsck.LostFile), []byte("nonsense"), 0o600))
	wantFailure(r, "list of lost blocks is damaged", "repo", "gc")
}

func TestEntriesThatWereNeverFetchedDoNotStopGC(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		source, r := kubotest.Init(t, kubotest.Ours(t)), kubotest.Init(t, kubotest.Ours(t), profile)
		data := noise(1, 50_000)
		inMFSFolder(source, data)
		outer := source.Run("files", "stat", "--hash", "/outer")
		link := func(path string) {
			r.Pipe(source.Pipe(nil, "block", "get", outer), "block", "put", "--cid-codec=dag-pb")
			r.Run("files", "cp", "/ipfs/"+outer, path)
			wantGCToWork(t, r)
			r.Run("files", "rm", "-r", path)
		}
		link("/never")

		// Nor does one that the node once had, and collected.
		r.Pipe(source.Pipe(nil, "dag", "export", outer), "dag", "import", "--pin-roots=false")
		r.Run("repo", "gc")
		link("/again")
	})
}

func TestADamagedLeafDoesNotStopGC(t *testing.T) {
	for name, then := range map[string]func(*testing.T, kubotest.Repo){
		"left":     func(*testing.T, kubotest.Repo) {},
		"repaired": func(t *testing.T, r kubotest.Repo) { repair(t, r, fsck.RepairOptions{}) },
		"dropped":  func(_ *testing.T, r kubotest.Repo) { r.Run("repo", "verify", "--drop") },
	} {
		t.Run(name, func(t *testing.T) {
			inBothLayouts(t, func(t *testing.T, profile string) {
				r, tree := kubotest.Init(t, kubotest.Ours(t), profile), t.TempDir()
				large, small, inMFS := noise(1, 50_000), noise(2, 1000), noise(3, 50_000)
				must(t, os.WriteFile(filepath.Join(tree, "large"), large, 0o600))
				must(t, os.WriteFile(filepath.Join(tree, "small"), small, 0o600))
				root := r.Run("add", "-Qr", smallChunks, tree)
				entries, pins := children(r, root), pinsOf(r)
				unpinned := add(r, inMFS, "--pin=false")
				r.Run("files", "cp", "/ipfs/"+unpinned, "/file")
				leaves := children(r, entries[0])
				restores := []func(){
					damage(t, r, leaves[2], flipBit),
					damage(t, r, leaves[5], empty),
					damage(t, r, entries[1], flipBit),
					damage(t, r, children(r, unpinned)[0], flipBit),
				}

				then(t, r)
				wantGCToWork(t, r)
				wantPins(t, r, pins)
				wantFailure(r, "", "cat", root+"/small")
				for _, restore := range restores {
					restore()
				}
				wantOutput(r, large, "cat", root+"/large")
				wantOutput(r, inMFS, "files", "read", "/file")
			})
		})
	}
}

func TestGivingUpAPinnedNodeLetsGCGoOn(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	file := add(r, noise(1, 50_000), "--pin=false")
	record := strings.TrimSpace(string(r.Pipe([]byte(`{"file":{"/":"`+file+`"}}`), "dag", "put", "--pin")))
	root, pins := add(r, noise(2, 50_000)), pinsOf(r)
	empty(t, r, record)
	flipBit(t, r, root)
	repair(t, r, fsck.RepairOptions{})
	wantFailure(r, "aborted", "repo", "gc")
	repair(t, r, fsck.RepairOptions{Drop: true})
	wantGCToWork(t, r)
	repair(t, r, fsck.RepairOptions{})
	wantGCToWork(t, r)
	wantPins(t, r, pins)
}

func TestAnUnreadableMFSEntryIsNotReplaced(t *testing.T) {
	t.Parallel()
	r, data := kubotest.Init(t, kubotest.Ours(t)), noise(1, 50_000)
	dir := inMFSFolder(r, data)
	r.Pipe([]byte("other"), "files", "write", "--create", "/inner")
	local := filepath.Join(t.TempDir(), "inner")
	must(t, os.WriteFile(local, []byte("other"), 0o600))
	restore := damage(t, r, dir, flipBit)
	for _, args := range [][]string{
		{"files", "mkdir", "-p", "/outer/inner"},
		{"files", "write", "--create", "--parents", "/outer/inner/new", local},
		{"files", "cp", "/inner", "/outer/"},
		{"files", "cp", "-p", "/inner", "/outer/inner/new"},
		{"files", "cp", "/inner/.", "/outer/"},
		{"files", "mv", "/inner", "/outer"},
		{"add", "--to-files=/outer/", local},
		{"add", "--to-files=/outer/inner", local},
	} {
		wantFailure(r, "is not replaced", args...)
	}
	r.Run("add", "--to-files=/outer/beside", local)
	r.Run("files", "mkdir", "/holder")
	r.Run("files", "mv", "/outer", "/holder/inner")
	wantFailure(r, "is not replaced", "files", "mv", "/inner", "/holder/")
	r.Run("files", "mv", "/holder/inner", "/outer")
	restore()
	wantOutput(r, data, "files", "read", "/outer/inner/file")
}

func TestChrootRestoresTheEmptyDirectory(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	emptyDir := r.Run("files", "stat", "--hash", "/")
	r.Run("files", "mkdir", "/dir")
	empty(t, r, r.Run("files", "stat", "--hash", "/"))
	empty(t, r, emptyDir)
	wantFailure(r, "filesroot", "files", "ls", "/")
	r.Run("files", "chroot", "--confirm")
	r.Run("files", "ls", "/")
}

func TestAFailedWriteLeavesTheFileAsItWas(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	root := strings.TrimSpace(string(r.Pipe(noise(1, 3_000_000), "add", "-Q", "--pin=false")))
	r.Run("files", "cp", "/ipfs/"+root, "/file")
	flipBit(t, r, children(r, root)[6])
	if _, stderr, err := r.Try(noise(2, 2_200_000), "files", "write", "/file"); err == nil || !strings.Contains(stderr, "corrupt") {
		t.Fatalf("%v: %s", err, stderr)
	}
	wantOutput(r, []byte(root+"\n"), "files", "stat", "--hash", "/file")
}

func TestGivingUpHoldsForOneLossOnly(t *testing.T) {
	t.Parallel()
	r, data := kubotest.Init(t, kubotest.Ours(t)), noise(1, 50_000)
	root := add(r, data)
	flipBit(t, r, root)
	repair(t, r, fsck.RepairOptions{Drop: true})
	add(r, data)
	remove(t, r, root)
	wantFailure(r, "has lost it", "repo", "gc")
}

func TestAnyBlockThatVanishesBelowAPinCanBeGivenUp(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	remove(t, r, add(r, []byte("small")))
	remove(t, r, strings.TrimSpace(string(r.Pipe([]byte(`{"a":1}`), "dag", "put", "--pin", "--store-codec=json"))))
	wantFailure(r, "has lost it", "repo", "gc")
	repair(t, r, fsck.RepairOptions{Drop: true})
	wantGCToWork(t, r)
}

// GC walks the pins first, and so meets the block before its parent.
func TestRepairTellsGCOfAPinnedLeafInMFS(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	file := add(r, noise(1, 1000))
	r.Run("files", "cp", "/ipfs/"+file, "/file")
	flipBit(t, r, file)
	repair(t, r, fsck.RepairOptions{})
	wantGCToWork(t, r)
}

// Without sizes in its links, the directory's parent counts only the directory itself.
func TestAZeroedDirectoryIsNotTakenForALeaf(t *testing.T) {
	t.Parallel()
	stock := kubotest.Init(t, kubotest.Stock(t))
	node := `{"Data":{"/":{"bytes":"CAE"}},"Links":[{"Name":"a","Hash":{"/":"` + add(stock, noise(1, 50_000), "--pin=false") + `"}}]}`
	stock.Run("files", "cp", "/ipfs/"+strings.TrimSpace(string(stock.Pipe([]byte(node), "dag", "put", "--store-codec=dag-pb"))), "/dir")
	dir := stock.Run("files", "stat", "--hash", "/dir")
	must(t, os.WriteFile(blockFile(t, stock, dir), make([]byte, len(stock.Pipe(nil, "block", "get", dir))), 0))
	wantFailure(stock.With(kubotest.Ours(t)), "corrupt", "repo", "gc")
}

func TestAFetchedDirectoryIsRememberedAfterACrash(t *testing.T) {
	t.Parallel()
	source, r := kubotest.Init(t, kubotest.Ours(t)), kubotest.Init(t, kubotest.Ours(t))
	inner := inMFSFolder(source, noise(1, 50_000))
	outer := source.Run("files", "stat", "--hash", "/outer")
	r.Pipe(source.Pipe(nil, "block", "get", outer), "block", "put", "--cid-codec=dag-pb")
	r.Run("files", "cp", "/ipfs/"+outer, "/lazy")
	d := startDaemon(t, r, "--offline")
	r.Pipe(source.Pipe(nil, "dag", "export", outer), "dag", "import", "--pin-roots=false")
	eventually(t, "the node has saved its note", func() bool {
		journals, _ := filepath.Glob(filepath.Join(r.Path, "datastore", "*.log"))
		journal, _ := os.ReadFile(journals[len(journals)-1])
		return strings.Contains(string(journal), "/caslfs/parents"+flatfs.Key(cid.MustParse(inner)).String())
	})
	d.kill()
	remove(t, r, inner)
	wantFailure(r, "has lost it", "repo", "gc")
}
