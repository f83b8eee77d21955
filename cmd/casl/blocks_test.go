package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

const cidOfHello = "bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq"

// prints is a run that must succeed with this stdout.
func (c cli) prints(want string, args ...string) {
	c.t.Helper()
	if got := c.ok(args...); got != want {
		c.t.Fatalf("casl %q: got %.300q, want %.300q", args, got, want)
	}
}

func TestABlockFromPutToRm(t *testing.T) {
	for _, layout := range []string{"casl", "flatfs"} {
		c := newCLI(t)
		c.exits(exitOK, "created", "init", "--layout", layout)
		c.exits(exitOK, "found", "init")
		c.exits(exitFailure, "wrong layout", "init", "--shard", "prefix/3")
		c.exits(exitNo, "not in the store", "has", cidOfHello)
		file := scratchFile(t, "a", "hello")
		c.prints(cidOfHello+"\n"+cidOfHello, "put", file, file)
		c.prints("hello", "get", "ipfs://"+cidOfHello)
		c.prints(`{"cid":"`+cidOfHello+`","present":true}`, "has", "--json", cidOfHello)
		name := c.ok("path", "--layout", layout, cidOfHello)
		c.prints(filepath.Join(c.store, name), "path", cidOfHello)
		c.prints(cidOfHello+"\t5\t"+name, "ls", "-l")
		c.exits(exitFailure, "invalid CID", "rm", cidOfHello, cidOfHello[:50])
		c.prints(cidOfHello, "ls")

		if err := os.WriteFile(filepath.Join(c.store, name), []byte("jello"), 0o600); err != nil {
			t.Fatal(err)
		}
		c.exits(exitNo, "corrupt", "get", cidOfHello, "-o", file)
		if kept, _ := os.ReadFile(file); string(kept) != "hello" || c.exits(exitNo, "corrupt", "get", cidOfHello).stdout != "" {
			t.Errorf("a damaged block came out; the file has %q", kept)
		}
		c.put("hello")
		c.prints("hello", "get", cidOfHello)
		c.fed(c.ok("ls", "-l")).prints("", "rm")
		c.exits(exitNo, "not in the store", "get", cidOfHello)
	}
}

func TestMisuseAndReadingCreateNoStore(t *testing.T) {
	c := newCLI(t)
	for args, message := range map[string]string{
		"ls": "no store", "get " + cidOfHello: "no store", "rm " + cidOfHello: "no store", "has": "give a CID",
		"put absent": "absent", "put .": "folder", "put - -": "only once", "put - --hash md9": "--hash", "put - --codec x": "--codec",
		"init --layout x": "unknown layout", "init --shard prefix/0": "from 1 to 255", "init --ext a/b": "extension", "ls -x": "--help",
	} {
		c.exits(exitFailure, message, strings.Fields(args)...)
		if _, err := os.Stat(c.store); err == nil {
			t.Fatalf("casl %s made the store", args)
		}
	}
}

func TestCIDListsAsPeopleSaveThem(t *testing.T) {
	c := newCLI(t)
	forms := strings.NewReplacer("@", c.put("hello"), "%", c.put("other", "--hash", "blake3", "--codec", "dag-json"))
	for _, list := range []string{"@\n%", "# roots\r@ recursive\r% recursive\r", "\ufeff@\r\n\r\n%\r\n", "# roots\n \"@\" # not %\n/ipfs/% indirect through @\n"} {
		c.fed(forms.Replace(list)).prints("helloother", "get")
	}
	for _, list := range []string{"@ %", "/ipfs/@ /ipfs/%", "@ -> %"} {
		c.fed(forms.Replace(list)).exits(exitFailure, "line 1: there are several", "rm")
	}
}

func TestInterruptEndsAWaitingPut(t *testing.T) {
	c := newCLI(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	silent, end := io.Pipe()
	defer end.Close()
	if got := c.runWith(ctx, silent, "put", "-"); got.status != exitFailure || !strings.Contains(got.stderr, "interrupted") {
		t.Fatal(got)
	}
	c.prints("", "ls")
}

func TestSharingARepoWithStockKubo(t *testing.T) {
	repo := kubotest.Init(t, kubotest.Stock(t))
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	source := filepath.Join(strings.TrimSpace(string(root)), "src")
	if os.Getenv("CASLFS_TEST_LONG") == "" {
		source = filepath.Join(source, "encoding")
	}
	repo.Run("add", "-rQ", source)
	c, kubos := newCLI(t).at(repo.Path), repo.Run("refs", "local")
	if ours, want := strings.Fields(c.ok("ls")), strings.Fields(kubos); len(ours) != len(want) || len(want) < 100 {
		t.Fatalf("we list %d blocks, and Kubo %d", len(ours), len(want))
	}
	c.fed(kubos).prints("", "get", "-o", os.DevNull) // each is held to its hash
	if got := repo.Run("block", "get", c.put("ours", "--hash", "blake3")); got != "ours" {
		t.Errorf("Kubo read %q", got)
	}
	repo.Run("repo", "verify")
}
