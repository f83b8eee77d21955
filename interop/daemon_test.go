package interop

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func (d *daemon) fetch(t *testing.T, method, path string, header http.Header) (status int, body []byte) {
	t.Helper()
	address, err := os.ReadFile(filepath.Join(d.Path, "gateway"))
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, strings.TrimSpace(string(address))+"/ipfs/"+path, nil)
	must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}

func TestGateway(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		d := startDaemon(t, kubotest.Init(t, kubotest.Ours(t), profile), "--offline")
		data := noise(1, 100_000)
		root := add(d.Repo, data, "--raw-leaves")
		if status, body := d.fetch(t, http.MethodGet, root, http.Header{}); status != http.StatusOK || !bytes.Equal(body, data) {
			t.Errorf("the file: status %d, %d bytes", status, len(body))
		}
		if _, body := d.fetch(t, http.MethodGet, root, http.Header{"Range": {"bytes=5000-19999"}}); !bytes.Equal(body, data[5000:20000]) {
			t.Errorf("a range: %d wrong bytes", len(body))
		}

		leaves := children(d.Repo, root)
		leaf := leaves[0]
		flipBit(t, d.Repo, leaf)
		status, body := d.fetch(t, http.MethodGet, leaf+"?format=raw", http.Header{})
		if status < 500 || !bytes.Contains(body, []byte("corrupt")) || bytes.Contains(body, []byte(d.Path)) {
			t.Errorf("a damaged block: status %d, %.300q", status, body)
		}

		// Boxo drops the error of a leaf that it reads ahead.
		leaf = leaves[5]
		flipBit(t, d.Repo, leaf)
		wantFailure(d.Repo, "", "cat", "--offset=5000", root)
		if logged, err := os.ReadFile(d.logPath); err != nil || !bytes.Contains(logged, []byte(leaf+": block is corrupt: "+blockFile(t, d.Repo, leaf))) {
			t.Errorf("the log does not name the block and its file: %v\n%s", err, logged)
		}

		file := blockFile(t, d.Repo, leaf)
		must(t, os.Remove(file))
		must(t, os.Symlink(filepath.Base(file), file))
		if status, body := d.fetch(t, http.MethodGet, leaf+"?format=raw", http.Header{}); status < 500 || bytes.Contains(body, []byte(d.Path)) {
			t.Errorf("an unreadable block: status %d, %.300q", status, body)
		}
	})
}

func TestHealFromAPeer(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		source := startDaemon(t, kubotest.Init(t, kubotest.Ours(t), profile))
		mirror := startDaemon(t, kubotest.Init(t, kubotest.Ours(t), profile))
		data := noise(1, 200_000)
		root := add(source.Repo, data)
		mirror.online("swarm", "connect", strings.Fields(source.online("id", "--format=<addrs>"))[0])
		mirror.online("pin", "add", root)
		wantOutput(mirror.Repo, data, "cat", root)

		leaves := strings.Fields(mirror.Run("refs", root))
		flipBit(t, mirror.Repo, leaves[3])
		empty(t, mirror.Repo, leaves[7])
		wantFailure(mirror.Repo, "corrupt", "block", "get", leaves[3])
		wantFailure(mirror.Repo, "2 blocks corrupt", "repo", "verify")

		if report := mirror.online("repo", "verify", "--heal"); !strings.Contains(report, "2 healed") {
			t.Errorf("repo verify --heal said:\n%s", report)
		}

		// Boxo asks its peers for any leaf that it cannot read, and puts what they send.
		flipBit(t, mirror.Repo, leaves[20])
		if mirror.online("cat", root) != string(bytes.TrimSpace(data)) {
			t.Error("cat did not get around a damaged leaf")
		}

		source.kill()
		wantOutput(mirror.Repo, data, "cat", root)
		mirror.Run("repo", "verify")
	})
}
