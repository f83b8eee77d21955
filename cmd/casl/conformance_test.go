package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/conformance"
)

func TestConformanceCommand(t *testing.T) {
	c := cli{t: t}
	adapter := append([]string{"--"}, c.process("adapter").Args...)
	grade := func(flags ...string) []string { return append(append([]string{"conformance"}, flags...), adapter...) }

	junit := filepath.Join(t.TempDir(), "report.xml")
	if table := c.ok(grade("--junit", junit)...); !strings.Contains(table, "caslfs conforms") {
		t.Errorf("the table is:\n%s", table)
	}
	if content, err := os.ReadFile(junit); !strings.Contains(string(content), `<testcase name="flatfs/path/hello"`) {
		t.Errorf("the JUnit file is %.300q (%v)", content, err)
	}
	if out := c.ok(grade("-p", "dasl", "--junit", "-")...); !strings.HasPrefix(out, "<?xml") {
		t.Errorf("stdout is %.300q", out)
	}
	report := jsonLines[conformance.Report](t, c.ok(grade("--json", "--profile", "DASL, Detection")...))[0]
	if !report.Conforms || report.Results[0].Profile != "dasl" || report.Results[report.Passed-1].Profile != "detection" {
		t.Errorf("the report is %+v", report)
	}

	c.exits(exitFailure, "after --", "conformance")
	c.exits(exitFailure, "unknown profile", grade("-p", "flat")...)
	c.exits(exitFailure, "stdout", grade("--json", "--junit", "-")...)
	c.exits(exitFailure, "no-such-adapter", "conformance", "--", "no-such-adapter")
	if got := c.exits(exitNo, "", "conformance", "--", adapter[1], "--version"); !strings.Contains(got.stdout, "not an answer") {
		t.Error(got)
	}
}

func TestAdapterCommandAnswersAsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/conformance.md")
	if err != nil {
		t.Fatal(err)
	}
	dialogue := map[string]string{}
	for line := range strings.Lines(string(docs)) {
		speaker, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		dialogue[speaker] += text + "\n"
	}
	c := cli{t: t}
	if got := c.fed(dialogue[">"]).ok("adapter") + "\n"; got != dialogue["<"] {
		t.Errorf("want:\n%sgot:\n%s", dialogue["<"], got)
	}
	c.fed("{}\nhello\n").exits(exitFailure, "request 2", "adapter")
}
