package main

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var flatFSLayout = flatfs.Layout{Format: flatfs.FlatFS}

// repoWithFile is a stock repo with a file of 400 blocks, three levels deep, in MFS only.
type repoWithFile struct {
	kubotest.Repo
	casl    cli
	blocks  storetest.Tree
	content []byte
	root    string
}

func newRepoWithFile(t *testing.T) repoWithFile {
	r := repoWithFile{Repo: kubotest.Init(t, kubotest.Stock(t)), content: make([]byte, 400<<10)}
	r.casl, r.blocks = cli{t: t, store: r.Path}, storetest.Tree{T: t, Dir: r.Blocks(), Layout: flatFSLayout}
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.content)
	r.root = strings.TrimSpace(string(r.Pipe(r.content, "add", "-Q", "--pin=false", "--chunker=size-1024")))
	r.Run("files", "cp", "/ipfs/"+r.root, "/file")
	return r
}

func (r repoWithFile) pathOf(text string) string {
	c, err := flatfs.ParseCID(text)
	storetest.Must(r.T, err)
	return r.blocks.Path(c)
}

func (r repoWithFile) wantFile() {
	r.T.Helper()
	if !bytes.Equal(r.Pipe(nil, "files", "read", "/file"), r.content) {
		r.T.Fatal("the file has changed")
	}
}

func TestRepairKeepsKubosGCFromTheChildrenOfALostNode(t *testing.T) {
	r := newRepoWithFile(t)
	r.casl.ok("verify")
	inner := strings.Fields(r.Run("refs", r.root))[0]
	leaves := strings.Fields(r.Run("refs", strings.Fields(r.Run("refs", r.root))[1]))
	nodeOnly := cli{t: t, store: filepath.Join(t.TempDir(), "node")}
	nodeOnly.fed(r.blocks.Files()[r.pathOf(inner)]).ok("put", "-")
	leafOnly := scratchFile(t, "leaf.car", string(r.Pipe(nil, "dag", "export", leaves[0])))

	r.blocks.Write(r.pathOf(inner), "")
	r.blocks.Write(r.pathOf(leaves[0]), "flipped")
	if got := r.casl.exits(exitNo, "needs repair", "verify").stdout; !strings.Contains(got, "empty\t"+r.pathOf(inner)+"\tbafkrei") {
		t.Fatal(got)
	}
	if got := r.casl.exits(exitNo, "gc", "repair").stdout; !strings.HasSuffix(got, "1 held, 1 quarantined\n") {
		t.Fatal(got)
	}
	if _, _, err := r.Try(nil, "repo", "gc"); err == nil {
		t.Error("GC ran past the lost node")
	}
	r.casl.ok("repair", "--from", nodeOnly.store, "--from", leafOnly)
	r.casl.ok("verify")
	r.Run("repo", "gc")
	r.Run("repo", "verify")
	r.wantFile()

	r.blocks.Write(r.pathOf(inner), "flipped")
	r.casl.exits(exitNo, "gc", "repair")
	r.casl.exits(exitNo, "no healthy copy", "repair", "--drop")
	r.casl.ok("verify")
	r.Run("repo", "gc")
}

func TestRepairLetsKuboStartAgain(t *testing.T) {
	repo := kubotest.Init(t, kubotest.Stock(t))
	r := repoWithFile{Repo: repo, blocks: storetest.Tree{T: t, Dir: repo.Blocks(), Layout: flatFSLayout}}
	r.blocks.Write(r.pathOf(r.Run("files", "stat", "--hash", "/")), "")
	r.blocks.Remove(flatfs.ShardingFile)
	if _, _, err := r.Try(nil, "files", "ls"); err == nil {
		t.Fatal("Kubo starts as it is")
	}
	if got := (cli{t: t, store: r.Path}).ok("repair"); !strings.HasSuffix(got, "1 rebuilt, 1 restored") {
		t.Fatal(got)
	}
	r.Run("files", "ls")
}

func TestConvertAKuboRepoAndBack(t *testing.T) {
	r := newRepoWithFile(t)
	r.Run("pin", "add", r.root)
	config := func() string {
		text, _ := os.ReadFile(filepath.Join(r.Path, kuborepo.ConfigFile))
		return string(text)
	}
	original, pins := config(), r.Run("pin", "ls")

	lock, err := (&kuborepo.Repo{Root: r.Path}).Lock()
	storetest.Must(t, err)
	for _, args := range [][]string{{"convert", "--to", "casl"}, {"convert", "--to", "casl", t.TempDir()}, {"repair"}} {
		if output, _ := r.casl.process(args...).CombinedOutput(); !strings.Contains(string(output), "in use by Kubo") {
			t.Errorf("%v: %s", args, output)
		}
	}
	storetest.Must(t, lock.Close())

	r.casl.ok("convert", "--to", "flatfs", "--shard", "next-to-last/3")
	r.wantFile()
	named := fmt.Sprintf(" %d with their true codec", strings.Count(pins, "\n")+1)
	if got := r.casl.fed(pins).ok("convert", "--to", "casl", "--roots", "-"); !strings.Contains(got, named) {
		t.Error(got)
	}
	if got := r.casl.ok("stat", r.root); !strings.Contains(got, "/bafybei") {
		t.Error(got)
	}
	if _, _, err := r.Try(nil, "refs", "local"); err == nil {
		t.Error("stock Kubo opens a CASL repo")
	}
	t.Run("our Kubo reads it", func(t *testing.T) {
		ours := r
		ours.Repo = r.With(kubotest.Ours(t))
		ours.wantFile()
	})
	r.casl.ok("convert", "--to", "flatfs")
	if config() != original {
		t.Errorf("the config is now %s", config())
	}
	r.wantFile()
	r.casl.ok("verify")
}

func TestConvertSurvivesKills(t *testing.T) {
	r := newRepoWithFile(t)
	for i := range 2000 {
		r.blocks.Write(r.blocks.PathOf(storetest.Block(i)), storetest.Block(i))
	}
	count := func(listing []byte) int { return len(bytes.Fields(listing)) }
	blocks, random, caught := count(r.Pipe(nil, "refs", "local")), rand.New(rand.NewPCG(6, 0)), 0
	for _, target := range [][]string{{"flatfs", "--shard", "next-to-last/3"}, {"casl"}, {"flatfs"}} {
		args := append([]string{"convert", "--to"}, target...)
		for range 3 {
			command := r.casl.process(args...)
			storetest.Must(t, command.Start())
			for range 500 { // until it has begun, unless it has nothing left to do
				if _, err := os.Stat(r.blocks.Abs(layout.ConvertingFile)); err == nil {
					break
				}
				time.Sleep(time.Millisecond)
			}
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			_ = command.Process.Kill()
			_ = command.Wait()
			if got := r.casl.run("ls"); got.status != exitOK {
				caught++
			} else if count([]byte(got.stdout)) != blocks {
				t.Fatalf("casl sees %d of %d blocks", count([]byte(got.stdout)), blocks)
			}
			if listing, _, err := r.Try(nil, "refs", "local"); err == nil && count(listing) != blocks {
				t.Fatalf("Kubo sees %d of %d blocks", count(listing), blocks)
			}
		}
		r.casl.ok(args...)
		r.casl.ok("verify")
	}
	if caught == 0 {
		t.Error("no kill fell within a conversion")
	}
	if got := count(r.Pipe(nil, "refs", "local")); got != blocks {
		t.Errorf("%d of %d blocks are left", got, blocks)
	}
	r.wantFile()
}

func TestMaintenanceRefusesMisuseAndChangesNothing(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFSLayout, 3)
	c, before := cli{t: t, store: f.Dir}, f.Files()
	c.exits(exitFailure, "--to casl", "convert")
	c.exits(exitFailure, "unknown layout", "convert", "--to", "helia")
	c.exits(exitFailure, "lists no roots", "convert", "--to", "casl", "--roots", "-")
	c.fed("nonsense").exits(exitFailure, "line 1", "convert", "--to", "casl", "--roots", "-")
	c.exits(exitFailure, "CAR", "repair", "--from", scratchFile(t, "notes.txt", "no archive"))
	c.exits(exitFailure, "being repaired", "repair", "--from", f.Dir)
	if !maps.Equal(before, f.Files()) {
		t.Error("the store changed")
	}
	for _, args := range [][]string{{"verify"}, {"repair"}, {"stat"}, {"convert", "--to", "casl"}} {
		newCLI(t).exits(exitFailure, "no store at", args...)
	}
}

func TestVerifyPrintsAStraysNameAsTextAndPasses(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFSLayout, 2)
	const name = "a\x1b[2J\tb\n"
	if os.WriteFile(f.Abs(name), nil, 0o600) != nil {
		t.Skip("the file system refuses the name")
	}
	c := cli{t: t, store: f.Dir}
	if got := c.ok("verify"); got != "stray\ta\\x1b[2J\\tb\\n\n2 healthy (14 B), 1 stray" {
		t.Errorf("got %q", got)
	}
	if got := jsonLines[map[string]any](t, c.ok("verify", "--json")); got[0]["path"] != name || got[1]["sound"] != true {
		t.Errorf("got %v", got)
	}
}

func TestStatDescribesTheStoreOrItsBlocks(t *testing.T) {
	c := newCLI(t)
	hello := c.put("hello")
	c.put("{}", "--codec", "dag-json")
	if got := c.ok("stat"); !strings.Contains(got, "blocks  2\nbytes   7 ") || !strings.Contains(got, "dag-json") {
		t.Error(got)
	}
	if got := jsonLines[map[string]any](t, c.ok("stat", "--json"))[0]; got["blocks"] != 2.0 || got["layout"] != "casl" {
		t.Error(got)
	}
	absent := storetest.CID(0x55, "absent").String()
	if got := c.exits(exitNo, absent, "stat", absent, hello).stdout; got != hello+"\t5\tye/"+hello+"\n" {
		t.Error(got)
	}
}
