package interop

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// smallChunks makes a DAG of many blocks from little data.
const smallChunks = "--chunker=size-4096"

// inBothLayouts runs a test with the init profile of each layout.
func inBothLayouts(t *testing.T, test func(t *testing.T, profile string)) {
	t.Parallel()
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			test(t, string(format))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func add(r kubotest.Repo, data []byte, flags ...string) string {
	r.T.Helper()
	return strings.TrimSpace(string(r.Pipe(data, append([]string{"add", "-Q", smallChunks}, flags...)...)))
}

func wantOutput(r kubotest.Repo, want []byte, args ...string) {
	r.T.Helper()
	if got := r.Pipe(nil, args...); !bytes.Equal(got, want) {
		r.T.Fatalf("ipfs %s gave %d bytes (%.40q), want %d (%.40q)", strings.Join(args, " "), len(got), got, len(want), want)
	}
}

func wantFailure(r kubotest.Repo, message string, args ...string) {
	r.T.Helper()
	stdout, stderr, err := r.Try(nil, args...)
	if err == nil || !strings.Contains(string(stdout)+stderr, message) {
		r.T.Fatalf("ipfs %s: want a failure that says %q, got %v\n%s%.500s", strings.Join(args, " "), message, err, stderr, stdout)
	}
}

// blockFile is the file of a block, found without Kubo.
func blockFile(t *testing.T, r kubotest.Repo, block string) string {
	t.Helper()
	store, err := flatfs.OpenStore(t.Context(), r.Blocks(), flatfs.Options{ReadOnly: true})
	must(t, err)
	defer store.Close()
	path, err := store.Path(t.Context(), cid.MustParse(block))
	must(t, err)
	return storetest.OSPath(store.Backend(), path)
}

func empty(t *testing.T, r kubotest.Repo, block string) {
	t.Helper()
	must(t, os.Truncate(blockFile(t, r, block), 0))
}

func flipBit(t *testing.T, r kubotest.Repo, block string) {
	t.Helper()
	path := blockFile(t, r, block)
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(path, data, 0))
}

// damage harms a block, and returns the step that puts its file back.
func damage(t *testing.T, r kubotest.Repo, block string, harm func(*testing.T, kubotest.Repo, string)) (restore func()) {
	t.Helper()
	path := blockFile(t, r, block)
	healthy, err := os.ReadFile(path)
	must(t, err)
	harm(t, r, block)
	return func() { must(t, os.WriteFile(path, healthy, 0o600)) }
}

func children(r kubotest.Repo, block string) []string { return strings.Fields(r.Run("refs", block)) }

// endOfFirstBlock is the length of a CARv1's header and first section.
func endOfFirstBlock(t *testing.T, car []byte) (end int) {
	t.Helper()
	for range 2 {
		length, n := binary.Uvarint(car[end:])
		if n <= 0 {
			t.Fatal("not a CAR")
		}
		end += n + int(length)
	}
	return end
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// editConfig changes the config file by hand, as `ipfs config` opens the datastore.
func editConfig(t *testing.T, r kubotest.Repo, edit func(datastore, blocks map[string]any)) {
	t.Helper()
	path := filepath.Join(r.Path, "config")
	text, err := os.ReadFile(path)
	must(t, err)
	var config map[string]any
	must(t, json.Unmarshal(text, &config))
	datastore := config["Datastore"].(map[string]any)
	edit(datastore, datastore["Spec"].(map[string]any)["mounts"].([]any)[0].(map[string]any))
	text, err = json.Marshal(config)
	must(t, err)
	must(t, os.WriteFile(path, text, 0))
}

// initWith makes a repo of our build whose block store has the given settings.
func initWith(t *testing.T, settings map[string]any) kubotest.Repo {
	t.Helper()
	template := kubotest.Init(t, kubotest.Ours(t), "casl")
	editConfig(t, template, func(_, blocks map[string]any) {
		for key, value := range settings {
			blocks[key] = value
		}
	})
	r := template
	r.Path = filepath.Join(t.TempDir(), "repo")
	r.Run("init", filepath.Join(template.Path, "config"))
	return r
}

// daemon listens on loopback only and has no routing. While it runs, the repo's
// commands go through it.
type daemon struct {
	kubotest.Repo
	process *exec.Cmd
	exited  chan struct{}
	logPath string
}

func startDaemon(t *testing.T, r kubotest.Repo, flags ...string) *daemon {
	t.Helper()
	logPath := filepath.Join(t.TempDir(), "daemon.log")
	logFile, err := os.Create(logPath)
	must(t, err)
	defer logFile.Close()
	d := &daemon{r, r.Command(append([]string{"daemon", "--routing=none"}, flags...)...), make(chan struct{}), logPath}
	d.process.Stdout, d.process.Stderr = logFile, logFile
	must(t, d.process.Start())
	go func() {
		defer close(d.exited)
		_ = d.process.Wait()
	}()
	t.Cleanup(d.kill)
	for deadline := time.After(2 * time.Minute); ; {
		printed, err := os.ReadFile(logPath)
		must(t, err)
		if bytes.Contains(printed, []byte("Daemon is ready")) {
			return d
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-d.exited:
		case <-deadline:
		}
		printed, _ = os.ReadFile(logPath)
		t.Fatalf("the daemon did not start:\n%s", printed)
	}
}

func (d *daemon) kill() {
	_ = d.process.Process.Kill()
	<-d.exited
}

// online runs a command that may fetch blocks from the daemon's peers.
func (d *daemon) online(args ...string) string {
	d.T.Helper()
	output, err := d.Command(append([]string{"--timeout=60s"}, args...)...).CombinedOutput()
	if err != nil {
		d.T.Fatalf("ipfs %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}
