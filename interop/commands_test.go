package interop

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func TestEverydayCommands(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r := kubotest.Init(t, kubotest.Ours(t), profile)
		pinned, inMFS := noise(1, 100_000), noise(2, 30_000)
		root := add(r, pinned, "--pin=false")
		r.Run("pin", "add", root)
		r.Pipe(inMFS, "files", "write", "--create", "--parents", "/folder/file")
		node := strings.TrimSpace(string(r.Pipe([]byte(`{"file":{"/":"`+root+`"}}`), "dag", "put", "--store-codec=dag-json", "--pin")))
		garbage := add(r, noise(3, 30_000), "--pin=false")

		r.Run("repo", "gc")
		wantFailure(r, "not found", "cat", garbage)
		wantOutput(r, pinned, "cat", node+"/file")
		wantOutput(r, inMFS, "files", "read", "/folder/file")
		r.Run("repo", "verify")
		checkStat(t, r, flatfs.Format(profile))

		car := r.Pipe(nil, "dag", "export", node)
		other := kubotest.Init(t, r.Binary, profile)
		other.Pipe(car, "dag", "import")
		other.Run("repo", "gc")
		wantOutput(other, car, "dag", "export", node)

		other.Run("pin", "rm", node)
		other.Run("repo", "gc")
		wantFailure(other, "not found", "cat", root)
	})
}

// checkStat holds `repo stat` to what is on the disk.
func checkStat(t *testing.T, r kubotest.Repo, format flatfs.Format) {
	t.Helper()
	var stat struct{ NumObjects, RepoSize int64 }
	must(t, json.Unmarshal(r.Pipe(nil, "repo", "stat", "--enc=json"), &stat))
	var blocks, size int64
	must(t, fs.WalkDir(os.DirFS(r.Blocks()), ".", func(path string, entry fs.DirEntry, err error) error {
		if _, notBlock := (flatfs.Layout{Format: format}).CID(path); err == nil && notBlock == nil {
			info, err := entry.Info()
			must(t, err)
			blocks, size = blocks+1, size+info.Size()
		}
		return err
	}))
	const levelDBAllowance = 64 << 10
	if blocks == 0 || stat.NumObjects != blocks || stat.RepoSize < size || stat.RepoSize > size+levelDBAllowance {
		t.Errorf("repo stat says %+v; the disk has %d blocks of %d bytes in the %s layout", stat, blocks, size, format)
	}
}

func TestStockToOursAndBack(t *testing.T) {
	t.Parallel()
	stock := kubotest.Init(t, kubotest.Stock(t))
	ours := stock.With(kubotest.Ours(t))
	settings := func() string {
		config, err := os.ReadFile(filepath.Join(stock.Path, "config"))
		must(t, err)
		spec, err := os.ReadFile(filepath.Join(stock.Path, "datastore_spec"))
		must(t, err)
		return string(config) + string(spec)
	}
	old, recent := noise(1, 50_000), noise(2, 50_000)
	oldRoot, garbage := add(stock, old), add(stock, noise(3, 9000), "--pin=false")
	before := settings()

	wantOutput(ours, old, "cat", oldRoot)
	recentRoot := add(ours, recent, "--cid-version=1")
	ours.Run("files", "cp", "/ipfs/"+recentRoot, "/recent")
	ours.Run("repo", "gc")
	checkStat(t, ours, flatfs.FlatFS)

	if settings() != before {
		t.Error("our build changed the config or datastore_spec")
	}
	stockEntry := regexp.MustCompile(`^([A-Z2-7]{2}|SHARDING|_README|diskUsage\.cache|\.temp|\.caslfs)$`)
	entries, err := os.ReadDir(stock.Blocks())
	must(t, err)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !stockEntry.MatchString(e.Name()) }); i >= 0 {
		t.Errorf("our build left %s in the store", entries[i].Name())
	}
	stock.Run("repo", "verify")
	wantOutput(stock, old, "cat", oldRoot)
	wantOutput(stock, recent, "files", "read", "/recent")
	wantFailure(stock, "not found", "cat", garbage)
	checkStat(t, stock, flatfs.FlatFS)
}

func TestPluginTakesOverAStockRepo(t *testing.T) {
	t.Parallel()
	stock := kubotest.Init(t, kubotest.Stock(t))
	ours := stock.With(kubotest.Ours(t))
	old, recent := noise(1, 9000), noise(2, 9000)
	oldRoot := add(stock, old)

	wantFailure(ours, "casl convert", "config", "profile", "apply", "casl")
	editConfig(t, ours, func(_, blocks map[string]any) {
		blocks["type"], blocks["layout"], blocks["fileMode"] = "casl", "flatfs", "0600"
	})
	wantOutput(ours, old, "cat", oldRoot)
	recentRoot := add(ours, recent)
	info, err := os.Stat(blockFile(t, ours, recentRoot))
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the block's mode is %v, want the configured 0600", info.Mode())
	}

	editConfig(t, ours, func(_, blocks map[string]any) { blocks["type"] = "flatfs" })
	wantOutput(stock, recent, "cat", recentRoot)
}

func TestStockRefusesACASLRepo(t *testing.T) {
	t.Parallel()
	ours := kubotest.Init(t, kubotest.Ours(t), "flatfs-pebbleds-measure", "casl")
	data := noise(1, 9000)
	root := add(ours, data)
	wantFailure(ours.With(kubotest.Stock(t)), "unknown datastore type: casl", "repo", "gc")
	wantOutput(ours, data, "cat", root)
}

func TestSettingsShapeANewRepo(t *testing.T) {
	t.Parallel()
	r := initWith(t, map[string]any{"shardFunc": "suffix/3", "extension": ".blk", "sync": true})
	block := strings.TrimSpace(string(r.Pipe([]byte("hello"), "block", "put")))
	stored, err := os.ReadFile(filepath.Join(r.Blocks(), block[len(block)-3:], block+".blk"))
	if string(stored) != "hello" {
		t.Fatalf("the block's file holds %q, %v", stored, err)
	}

	editConfig(t, r, func(_, blocks map[string]any) { blocks["verfiy"] = true })
	wantFailure(r, `unknown setting "verfiy"`, "block", "get", block)
}

func TestOtherDatastoresStillRun(t *testing.T) {
	t.Parallel()
	stock := kubotest.Init(t, kubotest.Stock(t), "pebbleds")
	data := noise(1, 9000)
	wantOutput(stock, data, "cat", add(stock.With(kubotest.Ours(t)), data))
}
