package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

// Kubo does not load a disabled plugin at all, so this is the drop-in alone.
func TestKuboWithoutThePluginIsRefused(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	path := filepath.Join(r.Path, "config")
	text, err := os.ReadFile(path)
	must(t, err)
	var config map[string]any
	must(t, json.Unmarshal(text, &config))
	config["Plugins"] = json.RawMessage(`{"Plugins": {"ds-casl": {"Disabled": true}}}`)
	text, err = json.Marshal(config)
	must(t, err)
	must(t, os.WriteFile(path, text, 0))
	wantFailure(r, "func init() { loader.Preload(plugin.Plugins...) }", "pin", "ls")
}

func TestARepoWithoutCaslfsStillWorks(t *testing.T) {
	t.Parallel()
	r, data := kubotest.Init(t, kubotest.Ours(t), "pebbleds"), noise(1, 50_000)
	root := add(r, data)
	inMFSFolder(r, data)
	r.Run("pin", "add", root)
	r.Run("repo", "gc")
	r.Run("repo", "verify")
	wantOutput(r, data, "cat", root)
}
