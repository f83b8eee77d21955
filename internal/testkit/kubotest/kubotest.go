// Package kubotest runs real Kubo binaries on scratch repos, off the network.
package kubotest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The variables that `make test` sets to the binaries it has built.
const (
	StockVariable = "CASLFS_TEST_STOCK_IPFS"
	OursVariable  = "CASLFS_TEST_OUR_IPFS"
)

// Stock is the path of an unmodified Kubo. Without one the test is skipped.
func Stock(t testing.TB) string { return binary(t, StockVariable) }

// Ours is the path of Kubo on our store. Without one the test is skipped.
func Ours(t testing.TB) string { return binary(t, OursVariable) }

func binary(t testing.TB, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skipf("needs a Kubo binary in $%s; `make test` builds one", variable)
	}
	return path
}

// Repo is a Kubo repo and the binary to run on it.
type Repo struct {
	T      testing.TB
	Binary string
	Path   string
}

// Init makes a repo in a scratch directory, with the test profile and any others.
func Init(t testing.TB, binary string, profiles ...string) Repo {
	t.Helper()
	return InitAt(t, binary, filepath.Join(t.TempDir(), "repo"), profiles...)
}

// InitAt is Init in a given directory.
func InitAt(t testing.TB, binary, path string, profiles ...string) Repo {
	t.Helper()
	r := Repo{T: t, Binary: binary, Path: path}
	r.Run("init", "--profile="+strings.Join(append([]string{"test"}, profiles...), ","))
	return r
}

// With is the same repo under another binary.
func (r Repo) With(binary string) Repo {
	r.Binary = binary
	return r
}

// Blocks is the directory of the block store.
func (r Repo) Blocks() string { return filepath.Join(r.Path, "blocks") }

// Command prepares a run with the arguments as given, and telemetry off.
func (r Repo) Command(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.T.Context(), r.Binary, args...)
	command.Env = append(os.Environ(), "IPFS_PATH="+r.Path, "IPFS_TELEMETRY=off")
	return command
}

// Try runs Kubo offline and returns its stdout and stderr.
func (r Repo) Try(stdin []byte, args ...string) (stdout []byte, stderr string, err error) {
	var messages strings.Builder
	command := r.Command(append([]string{"--offline"}, args...)...)
	if stdin != nil {
		command.Stdin = bytes.NewReader(stdin)
	}
	command.Stderr = &messages
	stdout, err = command.Output()
	return stdout, messages.String(), err
}

// Pipe is Try for a run that must succeed.
func (r Repo) Pipe(stdin []byte, args ...string) []byte {
	r.T.Helper()
	stdout, stderr, err := r.Try(stdin, args...)
	if err != nil {
		r.T.Fatalf("ipfs %s: %v\n%s%.2000s", strings.Join(args, " "), err, stderr, stdout)
	}
	return stdout
}

// Run is Pipe with no input, and the output as trimmed text.
func (r Repo) Run(args ...string) string {
	r.T.Helper()
	return strings.TrimSpace(string(r.Pipe(nil, args...)))
}
