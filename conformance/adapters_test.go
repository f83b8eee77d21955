package conformance_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

func run(t *testing.T, opts conformance.Options, command ...string) *conformance.Report {
	t.Helper()
	report, err := conformance.Run(t.Context(), command, opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func needNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("needs Node.js 20 or later")
	}
}

func runNode(t *testing.T, dir string, args ...string) *conformance.Report {
	t.Helper()
	needNode(t)
	return run(t, conformance.Options{}, append([]string{"node", filepath.Join("adapters", dir, "adapter.mjs")}, args...)...)
}

func table(report *conformance.Report) string {
	var text strings.Builder
	_ = report.WriteTable(&text, false)
	return text.String()
}

// checkDocumented holds the table in the docs to what really happens.
func checkDocumented(t *testing.T, report *conformance.Report) {
	t.Helper()
	var profiles []string
	for _, result := range report.Results {
		profiles = append(profiles, string(result.Profile))
	}
	lines := []string{fmt.Sprintf("| %s | %s | %d | %d | %d |",
		report.Adapter, strings.Join(slices.Compact(profiles), ", "), report.Passed, report.Failed, report.Skipped)}
	if strings.HasPrefix(report.Adapter, "blockstore-fs") {
		for _, difference := range report.Differences {
			lines = append(lines, fmt.Sprintf("%5d  %s", difference.Cases, difference.Text))
		}
	}
	docs, err := os.ReadFile("../docs/conformance.md")
	for _, line := range lines {
		if !strings.Contains(string(docs), line) {
			t.Errorf("docs/conformance.md lacks this line (%v):\n%s", err, line)
		}
	}
}

func checkConforms(t *testing.T, report *conformance.Report) {
	t.Helper()
	if !report.Conforms {
		t.Fatal(table(report))
	}
	checkDocumented(t, report)
}

func TestOurs(t *testing.T) { checkConforms(t, runHandler(t, caslfs.Answer)) }

func TestJavaScript(t *testing.T) { checkConforms(t, runNode(t, "js")) }

func TestGoDsFlatfs(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "adapter.exe")
	if output, err := exec.Command("go", "build", "-o", binary, "./adapters/go-ds-flatfs").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	checkConforms(t, run(t, conformance.Options{}, binary))
}

func TestHelia(t *testing.T) {
	if _, err := os.Stat("adapters/helia/node_modules/blockstore-fs"); err != nil {
		t.Skip("needs `npm ci --ignore-scripts --prefix conformance/adapters/helia`")
	}
	report := runNode(t, "helia")
	for _, want := range []string{"does not conform", "keeps the multibase prefix B", "shards on the last characters", "writes no SHARDING"} {
		if !strings.Contains(table(report), want) {
			t.Errorf("the report does not say %q:\n%s", want, table(report))
		}
	}
	checkDocumented(t, report)
}

// Each mistake must fail every path case that it changes and no other, and be named.
func TestWrongAdapters(t *testing.T) {
	for _, wrong := range []struct {
		mistake, difference string
		// changes takes a case's input and its right name.
		changes func(input, name string, profile vectors.Profile) bool
		// trees are some of the other cases that must fail, and spared some that must not.
		trees, spared string
	}{
		{
			"last-two", "shards on the last characters, not on those before the last",
			func(_, name string, _ vectors.Profile) bool {
				return name[len(name)-2:] != name[len(name)-3:len(name)-1]
			},
			"flatfs/write/assorted flatfs/read/assorted flatfs/list/assorted casl/write/assorted casl/read/assorted casl/shard/next-to-last-2-of-6",
			"flatfs/write/suffix-2 flatfs/shard/prefix-2-of-5",
		},
		{
			"padding", "pads names with =",
			func(_, name string, _ vectors.Profile) bool { return len(strings.TrimPrefix(name, "b"))%8 != 0 },
			"flatfs/write/assorted flatfs/read/assorted casl/write/assorted casl/read/assorted",
			"flatfs/list/assorted casl/shard/next-to-last-2-of-6",
		},
		{
			"wrong-case", "has names in the wrong letter case",
			func(string, string, vectors.Profile) bool { return true },
			"flatfs/write/assorted casl/write/assorted",
			"casl/path/invalid-empty flatfs/sharding/default",
		},
		{
			"cidv0-as-is", "leaves a CIDv0 as it is",
			func(input, _ string, profile vectors.Profile) bool {
				return profile == vectors.CASL && strings.HasPrefix(input, "Qm")
			},
			"casl/write/cidv0 casl/read/cidv0",
			"flatfs/write/new-repo casl/write/assorted casl/read/assorted",
		},
	} {
		t.Run(wrong.mistake, func(t *testing.T) {
			report := runNode(t, "wrong", wrong.mistake)
			expect := func(id string, fails bool) {
				t.Helper()
				if result := find(t, report, id); (result.Status == conformance.Fail) != fails {
					t.Errorf("%s: %s %s", id, result.Status, result.Detail)
				}
			}
			for _, c := range vectors.Load().Paths {
				expect("flatfs/path/"+c.ID, wrong.changes(c.Input, c.FlatFS.Key, vectors.FlatFS))
				expect("casl/path/"+c.ID, wrong.changes(c.Input, c.CASL.Name, vectors.CASL))
			}
			for id := range strings.FieldsSeq(wrong.trees + " " + wrong.spared) {
				expect(id, slices.Contains(strings.Fields(wrong.trees), id))
			}
			for _, result := range report.Results {
				if result.Op == conformance.OpPath && strings.HasPrefix(result.Detail, `want "`) && !slices.Equal(result.Differences, []string{wrong.difference}) {
					t.Errorf("%s: %s is explained as %q", result.ID, result.Detail, result.Differences)
				}
			}
			// Where the file system ignores case, this mistake still finds its blocks.
			if _, err := os.Stat("ADAPTERS"); err != nil || wrong.mistake != "wrong-case" {
				checkDocumented(t, report)
			}
		})
	}
}
