package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

// These are the specs' statements about Kubo that no vector can hold.
func TestWhatIsSaidOfKubo(t *testing.T) {
	repo := kubotest.Init(t, kubotest.Stock(t))
	in := func(path string) string { return filepath.Join(repo.Blocks(), path) }
	blockFiles := func() int { return len(must(filepath.Glob(in("*/*.data")))) }
	refuses := func(why string, args ...string) {
		t.Helper()
		if _, stderr, err := repo.Try([]byte("x"), args...); err == nil || !strings.Contains(stderr, why) {
			t.Errorf("ipfs %s: want a refusal with %q, got %v: %s", args, why, err, stderr)
		}
	}

	var usage map[string]any
	if err := json.Unmarshal(must(os.ReadFile(in("diskUsage.cache"))), &usage); err != nil || usage["accuracy"] != "initial-exact" || usage["diskUsage"] == nil {
		t.Errorf("diskUsage.cache holds %v (%v)", usage, err)
	}

	before := blockFiles()
	if repo.Pipe([]byte("x"), "block", "put", "--mhtype=identity"); blockFiles() != before {
		t.Error("an identity block got a file")
	}
	refuses("insecure", "block", "put", "--mhtype=md5")
	refuses("too small", "block", "put", "--mhtype=sha2-256", "--mhlen=19")

	c := strings.TrimSpace(string(repo.Pipe([]byte("hello"), "block", "put")))
	path := in(must(flatfs.Layout{Format: flatfs.FlatFS}.PathOfString(c)))
	create(t, path, "changed")
	create(t, in(".temp/left-over"), "")
	for _, name := range []string{"_README", "diskUsage.cache"} {
		if err := os.Remove(in(name)); err != nil {
			t.Fatal(err)
		}
	}
	if got := repo.Run("block", "get", c); got != "changed" {
		t.Errorf("a changed block was read as %q", got)
	}
	if left := must(os.ReadDir(in(".temp"))); len(left) > 0 {
		t.Errorf(".temp still holds %v", left)
	}

	if err := os.Rename(filepath.Dir(path), in("ZZ")); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(repo.Run("refs", "local"), c) {
		t.Error("a misplaced block is not listed")
	}
	refuses("not found", "block", "get", c)

	create(t, in("SHARDING"), "/repo/flatfs/shard/v1/suffix/2\n")
	refuses("does not match", "refs", "local")
	if err := os.Rename(in("SHARDING"), in("CASL.json")); err != nil {
		t.Fatal(err)
	}
	refuses("missing SHARDING", "refs", "local")
}
