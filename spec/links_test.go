package spec

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/vectors"
)

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link        = regexp.MustCompile(`\]\(([^)]+)\)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 -]`)
)

// leadsSomewhere takes a target relative to the file that it is in.
func leadsSomewhere(from, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	text := readText(filepath.Join(filepath.Dir(from), cmp.Or(file, filepath.Base(from))))
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return anchor == ""
}

func TestLinks(t *testing.T) {
	for _, name := range append(specs, "../vectors/README.md", "../docs/conformance.md") {
		for _, match := range link.FindAllStringSubmatch(readText(name), -1) {
			if !leadsSomewhere(name, match[1]) {
				t.Errorf("%s links to %s, which is not there", name, match[1])
			}
		}
	}
}

func TestVectorsCiteSections(t *testing.T) {
	citedBy := map[string]string{}
	for _, name := range must(fs.Glob(vectors.Files, "*.json")) {
		var file vectors.File[vectors.Case]
		if err := json.Unmarshal(must(vectors.Files.ReadFile(name)), &file); err != nil {
			t.Fatal(err)
		}
		for _, c := range file.Cases {
			for section := range strings.FieldsSeq(c.Section) {
				citedBy[section] = name + " " + c.ID
			}
		}
	}
	for section, c := range citedBy {
		if !leadsSomewhere(".", section) {
			t.Errorf("%s cites %s, which is not there", c, section)
		}
	}
}
