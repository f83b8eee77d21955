package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

type (
	request  = conformance.Request
	response = conformance.Response
)

func runHandler(t *testing.T, handle conformance.Handler, profiles ...vectors.Profile) *conformance.Report {
	t.Helper()
	report, err := conformance.RunHandler(t.Context(), handle, conformance.Options{Profiles: profiles})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func find(t *testing.T, report *conformance.Report, id string) conformance.Result {
	t.Helper()
	i := slices.IndexFunc(report.Results, func(r conformance.Result) bool { return r.ID == id })
	if i < 0 {
		t.Fatalf("there is no case %s in:\n%s", id, table(report))
	}
	return report.Results[i]
}

// tampering is our adapter for one operation, with a change made afterwards.
func tampering(op conformance.Op, change func(request, *response)) conformance.Handler {
	return func(ctx context.Context, r request) (answer response) {
		if r.Op == op {
			answer = caslfs.Answer(ctx, r)
			change(r, &answer)
		}
		return answer
	}
}

func TestGrading(t *testing.T) {
	const hello = "ye/bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq"
	writes := func(path, text string) func(request, *response) {
		return func(r request, _ *response) {
			_ = os.Remove(filepath.Join(r.Dir, path))
			_ = os.WriteFile(filepath.Join(r.Dir, path), []byte(text), 0o666)
		}
	}
	removes := func(path string) func(request, *response) {
		return func(r request, _ *response) { _ = os.RemoveAll(filepath.Join(r.Dir, path)) }
	}
	says := func(answer response) func(request, *response) { return func(_ request, r *response) { *r = answer } }
	for _, c := range []struct {
		id     string
		change func(request, *response)
		// complaint is empty for a pass.
		complaint string
	}{
		{"dasl/write/assorted", removes(hello), hello + " is missing"},
		{"dasl/write/assorted", writes(hello, "hello\n"), `want "hello", got "hello\n"`},
		{"dasl/write/assorted", writes("ye/left-over", ""), "should not be there"},
		{"dasl/write/assorted", writes("SHARDING", ""), "should not be there"},
		{"dasl/write/assorted", writes("index.db", ""), ""},
		{"dasl/write/assorted", removes("CASL.json"), ""},
		{"dasl/write/assorted", removes(""), "no such file"},
		{"dasl/write/assorted", func(r request, _ *response) { _ = os.Symlink("x", filepath.Join(r.Dir, "ye/link")) }, "not a regular file"},
		{"additions/write/marker", removes("CASL.json"), "CASL.json is missing"},
		{"additions/write/marker", writes("CASL.json", `{"shard": "next-to-last/2", "casl": 1}`), ""},
		{"additions/write/marker", writes("CASL.json", `{"shard": "next-to-last/3", "casl": 1}`), "CASL.json: want"},
		{"additions/write/recorded-codec", removes(".codecs"), ".codecs/1 is missing"},
		{"flatfs/write/new-repo", writes("SHARDING", "next-to-last/2\n"), "SHARDING: want"},
		{"flatfs/write/new-repo", writes("CASL.json", "{}"), "should not be there"},

		{"dasl/read/assorted", func(_ request, r *response) { r.Data = r.Data[1:] }, `items in "data"`},
		{"dasl/read/assorted", func(_ request, r *response) { r.Data[0] = []byte("x") }, `want "hello", got "x"`},
		{"dasl/read/assorted", func(_ request, r *response) { r.Data[2] = nil }, "was not found"}, // the empty block
		{"dasl/read/assorted", func(_ request, r *response) { r.Data[4] = []byte{} }, "want null"},
		{"flatfs/list/assorted", func(_ request, r *response) { r.CIDs = r.CIDs[1:] }, "is not listed"},
		{"flatfs/list/assorted", func(_ request, r *response) { r.CIDs = append(r.CIDs, "x") }, "not in the store"},
		{"flatfs/list/assorted", func(_ request, r *response) { r.CIDs = append(r.CIDs, r.CIDs[0]) }, "twice"},

		{"casl/path/hello", says(response{Error: vectors.InvalidCID, Message: "\x1b[2J"}), `want a result, got invalid-cid: \x1b[2J`},
		{"casl/path/invalid-word", says(response{Path: "ll/hello"}), "want the error invalid-cid"},
		{"casl/path/invalid-word", says(response{Error: conformance.Failed}), "want the error invalid-cid, got failed"},
		{"casl/path/noncanonical-mixed-case", says(response{Error: vectors.InvalidCID}), ""},
		{"casl/path/noncanonical-mixed-case", says(response{Path: hello}), ""},
		{"casl/path/noncanonical-mixed-case", says(response{Path: strings.ToUpper(hello)}), "want"},
		{"detection/detect/names-helia", func(_ request, r *response) { r.Layout.Format = "flatfs" }, `want "helia suffix/2 .data"`},
	} {
		parts := strings.Split(c.id, "/")
		result := find(t, runHandler(t, tampering(conformance.Op(parts[1]), c.change), vectors.Profile(parts[0])), c.id)
		if (result.Status == conformance.Pass) != (c.complaint == "") || !strings.Contains(result.Detail, c.complaint) {
			t.Errorf("%s: want the complaint %q, got %s %q", c.id, c.complaint, result.Status, result.Detail)
		}
	}
}

func TestNoCaseIsPassedByDoingNothing(t *testing.T) {
	for _, answer := range []response{{}, {Error: conformance.Failed}, {Error: conformance.Unsupported}} {
		report := runHandler(t, func(_ context.Context, r request) response {
			if r.Op == conformance.OpHello {
				return response{Profiles: conformance.Profiles()}
			}
			return answer
		})
		if report.Conforms || report.Passed > 0 || report.Total() < 400 {
			t.Errorf("always answering %+v:\n%s", answer, table(report))
		}
	}
}

func TestReports(t *testing.T) {
	report := runHandler(t, func(ctx context.Context, r request) response {
		switch r.Op {
		case conformance.OpHello:
			return response{Name: "<a & \x00b>", Profiles: []vectors.Profile{vectors.DASL}}
		case conformance.OpRead:
			return conformance.Refuse(conformance.Unsupported, errors.New("no reads"))
		}
		return caslfs.Answer(ctx, r)
	})
	if report.Conforms || report.Skipped != 1 || report.Failed != 0 {
		t.Fatalf("one skip should be all that is wrong:\n%s", table(report))
	}
	if text := table(report); !strings.Contains(text, "SKIP dasl/read/assorted\n     unsupported: no reads\n") || !strings.Contains(text, `<a & \x00b> does not conform`) {
		t.Errorf("the table is:\n%s", text)
	}

	var decoded conformance.Report
	if content, _ := json.Marshal(report); json.Unmarshal(content, &decoded) != nil || table(&decoded) != table(report) {
		t.Errorf("the JSON is %s", content)
	}

	var content bytes.Buffer
	var junit struct {
		Name  string `xml:"name,attr"`
		Tests int    `xml:"tests,attr"`
		Cases []struct {
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	if err := errors.Join(report.WriteJUnit(&content), xml.Unmarshal(content.Bytes(), &junit)); err != nil {
		t.Fatal(err)
	}
	if n := report.Total(); junit.Name != report.Adapter || junit.Tests != n || len(junit.Cases) != n || junit.Cases[n-1].Skipped == nil || junit.Cases[0].Skipped != nil {
		t.Errorf("the JUnit report is:\n%s", &content)
	}
}

func TestCaseIDsAreUnique(t *testing.T) {
	seen := map[string]bool{}
	twice := append(conformance.Profiles(), vectors.CASL)
	for _, result := range runHandler(t, func(context.Context, request) response { return response{} }, twice...).Results {
		if seen[result.ID] {
			t.Errorf("%s ran twice", result.ID)
		}
		seen[result.ID] = true
	}
}
