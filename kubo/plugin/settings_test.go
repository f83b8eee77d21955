package plugin

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/kubo/config"
	kubo "github.com/ipfs/kubo/plugin"
	stock "github.com/ipfs/kubo/plugin/plugins/flatfs"
	"github.com/ipfs/kubo/repo/fsrepo"

	"github.com/caslfs/flatfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseWith(parser fsrepo.ConfigFromMap, members string) (fsrepo.DatastoreConfig, error) {
	var spec map[string]any
	if err := json.Unmarshal([]byte("{"+members+"}"), &spec); err != nil {
		return nil, err
	}
	return parser(spec)
}

func parse(members string) (fsrepo.DatastoreConfig, error) { return parseWith(parseSettings, members) }

// Repos hold these strings, and stop opening if one changes.
func TestDiskSpec(t *testing.T) {
	const shard = `"shardFunc":"/repo/flatfs/shard/v1/next-to-last/2"`
	for members, want := range map[string]string{
		`"path":"b"`: `{"path":"b",` + shard + `,"type":"casl"}`,
		`"path":"b","sync":true,"verify":false,"fileMode":"640","type":"casl","mountpoint":"/blocks","prefix":"x"`: `{"path":"b",` + shard + `,"type":"casl"}`,
		`"path":"b","layout":" CASL ","extension":".data","shardFunc":"Next-To-Last/2"`:                            `{"extension":".data","path":"b",` + shard + `,"type":"casl"}`,
		`"path":"s3://bucket/b"`:                   `{"path":"s3://bucket/b",` + shard + `,"type":"casl"}`,
		`"path":"s3://bucket/b","layout":"flatfs"`: `{"layout":"flatfs","path":"s3://bucket/b",` + shard + `,"type":"casl"}`,
	} {
		parsed, err := parse(members)
		must(t, err)
		if got := parsed.DiskSpec().String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", members, got, want)
		}
	}
}

func TestFlatFSDiskSpecIsStock(t *testing.T) {
	for _, shard := range []string{"next-to-last/2", "prefix/5", "suffix/3"} {
		members := `"path":"./blocks/","layout":"flatfs","sync":false,"shardFunc":"/repo/flatfs/shard/v1/` + shard + `"`
		ours, err := parse(members)
		must(t, err)
		theirs, err := parseWith(stock.Plugins[0].(kubo.PluginDatastore).DatastoreConfigParser(), members)
		must(t, err)
		if ours.DiskSpec().String() != theirs.DiskSpec().String() {
			t.Errorf("ours is %s, stock's is %s", ours.DiskSpec(), theirs.DiskSpec())
		}
	}
}

var badSettings = map[string]string{
	`"sync":true`:                       `"path" is missing`,
	`"path":"s3:/bucket/b"`:             `"path"`,
	`"path":7`:                          `"path": want a string`,
	`"path":"ftp://host/b"`:             `"path"`,
	`"path":"b","Sync":true`:            `unknown setting "Sync"`,
	`"path":"b","shard":"prefix/2"`:     `unknown setting "shard"; the settings are extension, fileMode, layout, path, shardFunc, sync, verify`,
	`"path":"b","sync":"true"`:          `"sync": want true or false`,
	`"path":"b","verify":null`:          `"verify": want true or false`,
	`"path":"b","layout":"flat"`:        `unknown layout "flat"`,
	`"path":"b","shardFunc":"prefix/0"`: `"shardFunc"`,
	`"path":"b","extension":"data"`:     `extension "data"`,
	`"path":"b","fileMode":640`:         `"fileMode": want a string`,
	`"path":"b","fileMode":"0440"`:      `"fileMode": want octal`,
	`"path":"b","fileMode":"0770"`:      `without execute bits`,
	`"path":"b","fileMode":"4660"`:      `"fileMode": want octal`,
	`"path":"b","fileMode":"rw-r-----"`: `"fileMode": want octal`,
}

func TestBadSettingsAreNamed(t *testing.T) {
	for members, want := range badSettings {
		if _, err := parse(members); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", members, err, want)
		}
	}
	if err := Plugins[0].Init(&kubo.Environment{Config: map[string]any{"sync": true}}); err == nil {
		t.Error("settings in the Plugins section were ignored")
	}
}

func TestSecretsInAPathAreRefusedUnprinted(t *testing.T) {
	if _, err := parse(`"path":"s3://key:hunter2@bucket/b"`); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

// A DiskSpec, read as settings, describes the same store.
func FuzzSettings(f *testing.F) {
	f.Add(`"path":"b","layout":"flatfs","shardFunc":"prefix/2","fileMode":"0o600"`)
	f.Add(`"path":"b","extension":".x"`)
	for members := range badSettings {
		f.Add(members)
	}
	f.Fuzz(func(t *testing.T, members string) {
		first, err := parse(members)
		if err != nil {
			return
		}
		spec := first.DiskSpec()
		if spec["type"] == stockTypeName {
			spec["layout"] = stockTypeName
		}
		second, err := parseSettings(spec)
		must(t, err)
		if a, b := first.(*settings), second.(*settings); a.path != b.path || !a.options.Layout.Equal(b.options.Layout) {
			t.Errorf("%+v came back as %+v", a, b)
		}
	})
}

func TestVerifySetting(t *testing.T) {
	key := datastore.NewKey("CIQCZ4SNXJP3BIYOE3UDWKWFXHRJ4GYWDZOB7J2CLZZQIM3CSOFZQJA")
	for members, want := range map[string]error{`"path":"b"`: flatfs.ErrMismatch, `"path":"b","verify":false`: nil} {
		parsed, err := parse(members)
		must(t, err)
		store, err := parsed.Create(t.TempDir())
		must(t, err)
		if err := store.Put(t.Context(), key, []byte("ciphertext")); !errors.Is(err, want) {
			t.Errorf("%s: Put returned %v, want %v", members, err, want)
		}
		must(t, store.Close())
	}
}

func TestProfileNeedsFlatFS(t *testing.T) {
	var c config.Config
	must(t, config.Profiles["pebbleds"].Transform(&c))
	if err := initProfile(t.TempDir()).Transform(&c); err == nil {
		t.Errorf("the profile left %v without a word", c.Datastore.Spec)
	}
}
