package interop

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

// wantGCToKeep empties a node, runs GC, and reads the data once the node is restored.
func wantGCToKeep(t *testing.T, r kubotest.Repo, node string, beforeGC func(), read func()) {
	t.Helper()
	path := blockFile(t, r, node)
	healthy, err := os.ReadFile(path)
	must(t, err)
	empty(t, r, node)
	beforeGC()
	wantFailure(r, "corrupt", "repo", "gc")
	must(t, os.WriteFile(path, healthy, 0))
	read()
}

// inMFSFolder puts data where only the returned folder keeps it alive.
func inMFSFolder(r kubotest.Repo, data []byte) (folder string) {
	r.Pipe(data, "files", "write", "--create", "--parents", "/outer/inner/file")
	return r.Run("files", "stat", "--hash", "/outer/inner")
}

func TestGCStopsAtAnEmptiedNode(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r := kubotest.Init(t, kubotest.Ours(t), profile)
		pinned, inMFS := noise(1, 50_000), noise(2, 50_000)
		root, folder := add(r, pinned), inMFSFolder(r, inMFS)
		wantGCToKeep(t, r, root, func() {}, func() { wantOutput(r, pinned, "cat", root) })
		wantGCToKeep(t, r, folder, func() {}, func() { wantOutput(r, inMFS, "cat", folder+"/file") })
	})
}

// Kubo's cache would remember the "no" of Has, and tell GC that the folder is absent.
func TestGCStopsAfterHasSaidNo(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r := kubotest.Init(t, kubotest.Ours(t), profile)
		editConfig(t, r, func(datastore, _ map[string]any) { datastore["BloomFilterSize"] = 1 << 16 })
		data := noise(1, 50_000)
		folder := inMFSFolder(r, data)
		d := startDaemon(t, r, "--offline")
		askHas := func() {
			status, _ := d.fetch(t, http.MethodHead, folder, http.Header{"Cache-Control": {"only-if-cached"}})
			if status != http.StatusPreconditionFailed {
				t.Fatalf("the gateway's status for an emptied block is %d", status)
			}
		}
		wantGCToKeep(t, r, folder, askHas, func() { wantOutput(r, data, "cat", folder+"/file") })
	})
}

// Kubo's cache would remember the blocks from the first add, and drop the second.
func TestAddingAgainHeals(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r := startDaemon(t, kubotest.Init(t, kubotest.Ours(t), profile), "--offline").Repo
		data := noise(1, 50_000)
		root := add(r, data)
		leaf := strings.Fields(r.Run("refs", root))[2]

		flipBit(t, r, leaf)
		wantFailure(r, "1 blocks corrupt", "repo", "verify")
		add(r, data)
		wantOutput(r, data, "cat", root)

		car := r.Pipe(nil, "dag", "export", root)
		flipBit(t, r, leaf)
		r.Run("repo", "verify", "--drop")
		r.Pipe(car, "dag", "import")
		wantOutput(r, data, "cat", root)
	})
}
