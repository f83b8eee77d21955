package kuborepo

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

const (
	stockSpec = `{"mounts":[{"mountpoint":"/blocks","path":"blocks","shardFunc":"/repo/flatfs/shard/v1/next-to-last/2","type":"flatfs"},` +
		`{"mountpoint":"/","path":"datastore","type":"levelds"}],"type":"mount"}`
	oldConfig = `{"Zeta": 12345678901234567890, "Note": "<é> \"type\": \"flatfs\"",
	"Datastore": {"Spec": {"type": "mount", "mounts": [
		{"mountpoint": "/", "type": "levelds", "path": "datastore"},
		{"mountpoint": "/blocks", "type": "measure", "child": {
			"type": "flatfs",
			"shardFunc": "/repo/flatfs/shard/v1/next-to-last/2",
			"path": "blocks",
			"sync": true
		}}]}}}
`
)

func TestRelayoutChangesOnlyTheLayout(t *testing.T) {
	f := storetest.Tree{T: t, Dir: t.TempDir()}
	f.Write(SpecFile, stockSpec)
	f.Write(ConfigFile, oldConfig)
	storetest.Must(t, os.Chmod(f.Abs(ConfigFile), 0o640))
	relayout := func(layout flatfs.Layout, wantConfig, wantSpec string) {
		t.Helper()
		repo, err := Find(filepath.Join(f.Dir, "blocks"))
		storetest.Must(t, err)
		write, err := repo.Relayout(layout)
		storetest.Must(t, err)
		storetest.Must(t, write())
		if got := f.Files(); len(got) != 2 || got[ConfigFile] != wantConfig || got[SpecFile] != wantSpec {
			t.Fatalf("got %v", got)
		}
		if repo, _ = Find(f.Dir); !repo.Layout.Equal(layout) {
			t.Fatalf("read back %s", repo.Layout)
		}
	}
	relayout(flatfs.Layout{Format: flatfs.CASL, Shard: flatfs.NextToLast(3), Extension: ".blk"},
		strings.NewReplacer(`"type": "flatfs"`, `"type": "casl"`, "last/2", "last/3", "true\n", "true,\n\t\t\t\"extension\": \".blk\"\n").Replace(oldConfig),
		strings.NewReplacer(`"flatfs"`, `"casl"`, "last/2", "last/3", `[{`, `[{"extension":".blk",`).Replace(stockSpec))
	relayout(flatfs.Layout{Format: flatfs.FlatFS}, oldConfig, stockSpec)
	if info, _ := os.Stat(f.Abs(ConfigFile)); info.Mode() != 0o640 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestFlatFSKeepsThePluginWhereStockCannotServe(t *testing.T) {
	layout, _ := flatfs.Layout{Format: flatfs.FlatFS}.Normalize()
	const shard = `"shardFunc":"/repo/flatfs/shard/v1/next-to-last/2"`
	for _, c := range []struct {
		remote      bool
		entry, want string
	}{
		{false, `{"layout":"casl","type":"casl"}`, `{"type":"flatfs",` + shard + `,"sync":false}`},
		{false, `{"type":"casl","verify":false}`, `{"type":"casl","verify":false,` + shard + `,"layout":"flatfs"}`},
		{true, `{"type":"casl"}`, `{"type":"casl",` + shard + `,"layout":"flatfs"}`},
	} {
		if got, _ := (relayout{layout, c.remote}).configEntry([]byte(c.entry)); string(got) != c.want {
			t.Errorf("%s: got %s", c.entry, got)
		}
	}
}

func FuzzConfigStaysJSON(f *testing.F) {
	f.Add(oldConfig)
	f.Add(`{"datastore":{"spec":{"extension" : "x" , "type":"casl"}}}`)
	layout, _ := flatfs.Layout{Format: flatfs.CASL}.Normalize()
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) {
			return
		}
		if edited, err := (relayout{Layout: layout}).config([]byte(text)); err == nil && !json.Valid(edited) {
			t.Fatalf("got %s", edited)
		}
	})
}
