package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

// With this first argument the test binary is an adapter. The next two are an
// operation, and what to do instead of answering it.
const actAsAdapter = "act-as-adapter"

func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != actAsAdapter {
		os.Exit(m.Run())
	}
	var out io.Writer = os.Stdout
	if os.Args[3] == "windows" {
		out = windowsText{}
	}
	_ = conformance.Serve(context.Background(), os.Stdin, out, func(ctx context.Context, r request) response {
		if string(r.Op) == os.Args[2] {
			misbehave(os.Args[3])
		}
		return caslfs.Answer(ctx, r)
	})
	if os.Args[3] == "linger" {
		misbehave("hang")
	}
}

type windowsText struct{}

func (windowsText) Write(line []byte) (int, error) {
	_, err := fmt.Print("\ufeff", strings.ReplaceAll(string(line), "\n", "\r\n\r\n"))
	return len(line), err
}

func misbehave(how string) {
	switch how {
	case "hang":
		time.Sleep(time.Minute)
	case "die":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 100_000), "\x1b[31mlast words")
		os.Exit(3)
	case "close":
		_ = os.Stdout.Close()
		time.Sleep(time.Minute)
	case "flood":
		for {
			fmt.Print(strings.Repeat("x", 1<<16))
		}
	default:
		fmt.Println(how)
	}
}

func faulty(op conformance.Op, how string) []string {
	return []string{os.Args[0], actAsAdapter, string(op), how}
}

var onlyDASL = conformance.Options{Profiles: []vectors.Profile{vectors.DASL}}

func TestBrokenAdapters(t *testing.T) {
	for how, complaint := range map[string]string{
		"hang":               "no answer in ",
		"die":                `\x1b[31mlast words`,
		"close":              "closed its stdout",
		"flood":              "a line is longer than",
		"starting up":        `printed "starting up", which is not an answer`,
		"null":               `lacks the request's "id"`,
		`{"id":1}`:           `lacks the request's "id"`,
		`{"id":17,"data":1}`: "not an answer",
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			opts := onlyDASL
			if how == "hang" {
				opts.Timeout = 300 * time.Millisecond
			}
			report := run(t, opts, faulty(conformance.OpWrite, how)...)
			if how == "hang" {
				if report.Failed != 1 || report.Passed == 0 { // on a busy machine, honest answers take that long too
					opts.Timeout *= 10
					report = run(t, opts, faulty(conformance.OpWrite, how)...)
				}
				complaint += opts.Timeout.String()
			}
			// The read after it passes only if the adapter was started again.
			if detail := find(t, report, "dasl/write/assorted").Detail; report.Failed != 1 || report.Skipped != 0 || !strings.Contains(detail, complaint) || len(detail) > 4<<10 {
				t.Errorf("want one failure with %q:\n%.5000s", complaint, table(report))
			}
		})
	}
}

func TestGivesUpOnRepeatedFaults(t *testing.T) {
	report := run(t, onlyDASL, faulty(conformance.OpPath, "die")...)
	if report.Failed != 3 || report.Passed != 0 || !strings.Contains(table(report), "exit status 3") || !strings.Contains(table(report), "broke down 3 times") {
		t.Errorf("%.5000s", table(report))
	}
}

func TestBadGreetings(t *testing.T) {
	for how, complaint := range map[string]string{
		"die":                            "exit status 3",
		`{"id":1}`:                       `claims no "profiles"`,
		`{"id":1,"profiles":["flat"]}`:   `unknown profile "flat"`,
		`{"id":1,"error":"unsupported"}`: "unsupported",
	} {
		report := run(t, conformance.Options{}, faulty(conformance.OpHello, how)...)
		if report.Conforms || !strings.Contains(find(t, report, "protocol/hello").Detail, complaint) {
			t.Errorf("want %q:\n%.5000s", complaint, table(report))
		}
	}
}

func TestHarmlessHabits(t *testing.T) {
	for _, habit := range []string{"windows", "linger"} {
		if report := run(t, onlyDASL, faulty("none", habit)...); !report.Conforms {
			t.Errorf("%s:\n%s", habit, table(report))
		}
	}
}

func TestMisuse(t *testing.T) {
	for complaint, c := range map[string]struct {
		command []string
		opts    conformance.Options
	}{
		"no adapter":      {},
		"not found":       {command: []string{"no-such-adapter"}},
		"unknown profile": {faulty("none", ""), conformance.Options{Profiles: []vectors.Profile{"x"}}},
		"negative":        {faulty("none", ""), conformance.Options{Timeout: -1}},
	} {
		if _, err := conformance.Run(t.Context(), c.command, c.opts); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want %q, got %v", complaint, err)
		}
	}
}

func TestCancellingLeavesNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh and process groups")
	}
	scratch, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pid")
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if pid, _ := os.ReadFile(pidFile); len(pid) > 0 {
				return
			}
		}
	}()
	const script = `read r; echo '{"id":1}'; read r; sleep 60 & echo $! > "$0"; wait`
	if _, err := conformance.Run(ctx, []string{"sh", "-c", script, pidFile}, onlyDASL); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	if _, err := exec.LookPath("ps"); err != nil {
		t.Skip("needs ps")
	}
	pid, _ := os.ReadFile(pidFile)
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(string(pid))).Output(); len(state) == 0 || state[0] == 'Z' {
			return
		} else if time.Since(start) > 5*time.Second {
			t.Fatalf("the adapter's child is still in state %s", state)
		}
	}
}
