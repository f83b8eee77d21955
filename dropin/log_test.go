package flatfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
)

// go-log reads its variables as a program starts, so the store runs in a child.
func TestLogsFollowGoLogsLevel(t *testing.T) {
	const dirVariable = "DROPIN_TEST_LOGGING_STORE"
	if dir := os.Getenv(dirVariable); dir != "" {
		store, err := CreateOrOpen(dir, IPFS_DEF_SHARD, false)
		must(t, err)
		// A directory in its place makes saving the usage fail, which is a warning.
		must(t, os.RemoveAll(filepath.Join(dir, DiskUsageFile)))
		must(t, os.MkdirAll(filepath.Join(dir, DiskUsageFile, "full"), 0o700))
		must(t, store.Put(t.Context(), datastore.NewKey("KEY"), []byte("value")))
		must(t, store.Close())
		return
	}
	for level, logged := range map[string]bool{"": false, "other=warn": false, "flatfs=warn": true} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), dirVariable+"="+t.TempDir(), "GOLOG_LOG_LEVEL="+level, "GOLOG_LOG_FMT=json")
		output, err := child.CombinedOutput()
		found := strings.Contains(string(output), `"logger":"flatfs"`)
		if err != nil || found != logged || found && !strings.Contains(string(output), `"error":"`) {
			t.Errorf("at level %q: %v\n%s", level, err, output)
		}
	}
}
