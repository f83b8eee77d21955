package vectors_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caslfs/flatfs/vectors"
)

func parse(t *testing.T, content []byte) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := vectors.Files.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestFilesFitTheSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", parse(t, read(t, "schema.json"))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	names, _ := fs.Glob(vectors.Files, "*.json")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "schema.json" }) {
		content := read(t, name)
		if err := schema.Validate(parse(t, content)); err != nil {
			t.Errorf("%s: %.2000v", name, err)
		}
		if schema.Validate(parse(t, bytes.Replace(content, []byte(`"source"`), []byte(`"sauce"`), 1))) == nil {
			t.Errorf("%s: the schema takes a case that has no source", name)
		}

		var file vectors.File[vectors.Case]
		if err := json.Unmarshal(content, &file); err != nil {
			t.Fatal(err)
		}
		seen := map[string]bool{}
		for _, c := range file.Cases {
			if seen[c.ID] {
				t.Errorf("%s has two cases called %s", name, c.ID)
			}
			seen[c.ID] = true
		}
	}
}

func TestPathsAreVaried(t *testing.T) {
	inputs, bases := map[string]bool{}, map[byte]bool{}
	codecs, hashes, lengths := map[uint64]bool{}, map[uint64]bool{}, map[int]bool{}
	for _, c := range vectors.Load().Paths {
		prefix := cid.MustParse(c.CASL.Name).Prefix()
		inputs[c.Input], bases[c.Input[0]] = true, true
		codecs[prefix.Codec], hashes[prefix.MhType], lengths[prefix.MhLength] = true, true, true
	}
	if len(inputs) < 100 || !bases['Q'] || min(len(bases), len(codecs), len(hashes), len(lengths)) < 15 {
		t.Errorf("%d inputs, %d bases, %d codecs, %d hashes, %d lengths", len(inputs), len(bases), len(codecs), len(hashes), len(lengths))
	}
}

func TestFlatFSExpectationsAreObserved(t *testing.T) {
	set := vectors.Load()
	observed := func(c vectors.Case, profile vectors.Profile) {
		if profile == vectors.FlatFS && !strings.HasPrefix(c.Source, "kubo ") && !strings.HasPrefix(c.Source, "go-ds-flatfs ") {
			t.Errorf("%s comes from %q", c.ID, c.Source)
		}
	}
	for _, c := range set.Paths {
		observed(c.Case, vectors.FlatFS)
	}
	for _, c := range set.Shardings {
		observed(c.Case, vectors.FlatFS)
	}
	for _, c := range set.Inputs {
		observed(c.Case, c.Profile)
	}
	for _, c := range set.Shards {
		observed(c.Case, c.Profile)
	}
	for _, c := range set.Trees {
		observed(c.Case, c.Profile)
	}
}

// The suite has to run on file systems that ignore letter case.
func TestNoTwoNamesDifferOnlyInCase(t *testing.T) {
	check := func(id string, paths iter.Seq[string]) {
		spellings := map[string]string{}
		for path := range paths {
			shardDir, _, _ := strings.Cut(path, "/")
			for _, name := range []string{shardDir, path} {
				if other, ok := spellings[strings.ToLower(name)]; ok && other != name {
					t.Errorf("%s has both %s and %s", id, name, other)
				}
				spellings[strings.ToLower(name)] = name
			}
		}
	}
	set := vectors.Load()
	for _, c := range set.Trees {
		check(c.ID, maps.Keys(c.Files))
	}
	for _, c := range set.Detections {
		check(c.ID, maps.Keys(c.Files))
	}
}
