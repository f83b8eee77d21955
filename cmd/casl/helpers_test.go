package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// binaryDir holds the built command, once a test has asked for it.
var binaryDir string

func TestMain(m *testing.M) {
	_ = os.Unsetenv(storeVariable) // no test may touch the developer's own store
	status := m.Run()
	_ = os.RemoveAll(binaryDir)
	os.Exit(status)
}

// outcome is what one run of the command left.
type outcome struct {
	stdout, stderr string
	status         int
}

func (o outcome) String() string {
	return fmt.Sprintf("exit %d\nstdout: %.2000s\nstderr: %.2000s", o.status, o.stdout, o.stderr)
}

// cli runs the command in this process.
type cli struct {
	t *testing.T
	// store is given as --store, unless it is empty.
	store string
	stdin string
}

// newCLI works on a store that does not exist yet.
func newCLI(t *testing.T) cli { return cli{t: t, store: filepath.Join(t.TempDir(), "store")} }

// at is the same command on another store.
func (c cli) at(store string) cli {
	c.store = store
	return c
}

// fed is the same command with text on its stdin.
func (c cli) fed(stdin string) cli {
	c.stdin = stdin
	return c
}

func (c cli) arguments(args []string) []string {
	if c.store == "" {
		return args
	}
	return append([]string{"--store", c.store}, args...)
}

// run reports a run, however it ends.
func (c cli) run(args ...string) outcome {
	return c.runWith(c.t.Context(), strings.NewReader(c.stdin), args...)
}

// runWith is run with a context, which stands for Ctrl-C, and any stdin.
func (c cli) runWith(ctx context.Context, stdin io.Reader, args ...string) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stdout, stderr bytes.Buffer
	status := run(ctx, c.arguments(args), stdin, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// exits is a run that must end with a status, and have a message on stderr.
func (c cli) exits(status int, message string, args ...string) outcome {
	c.t.Helper()
	got := c.run(args...)
	if got.status != status || !strings.Contains(got.stderr, message) {
		c.t.Fatalf("casl %.300q: want exit %d and %q, got %v", args, status, message, got)
	}
	return got
}

// ok is the stdout of a run that must succeed, less its last newline.
func (c cli) ok(args ...string) string {
	c.t.Helper()
	return strings.TrimSuffix(c.exits(exitOK, "", args...).stdout, "\n")
}

// put stores text as a block and returns its CID.
func (c cli) put(text string, flags ...string) string {
	c.t.Helper()
	return c.fed(text).ok(append([]string{"put", "-"}, flags...)...)
}

// process prepares a run of the built binary, for signals and real pipes.
func (c cli) process(args ...string) *exec.Cmd {
	c.t.Helper()
	binary, err := buildBinary()
	if err != nil {
		c.t.Fatal(err)
	}
	return exec.CommandContext(c.t.Context(), binary, c.arguments(args)...)
}

// sourceDir is noted before any test changes directory.
var sourceDir, _ = os.Getwd()

var buildBinary = sync.OnceValues(func() (path string, err error) {
	if binaryDir, err = os.MkdirTemp("", "casl-test-"); err != nil {
		return "", err
	}
	path = filepath.Join(binaryDir, "casl")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-o", path, ".")
	build.Dir = sourceDir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// scratchFile writes a file in a directory of its own, and returns its path.
func scratchFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// jsonLines decodes the output of --json.
func jsonLines[T any](t *testing.T, output string) (values []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}
