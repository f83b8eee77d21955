package spec

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

var (
	specs      = []string{"CASL.md", "FLATFS.md"}
	codeBlock  = regexp.MustCompile("(?s)```(\\w*)\n(.*?)\n```")
	identifier = regexp.MustCompile(`[A-Za-z0-9]{32,}`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readText(name string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(name))), "\r\n", "\n")
}

// example is the "field: value" lines of one paragraph of a code block.
type example map[string]string

func TestExamples(t *testing.T) {
	for _, name := range specs {
		text := readText(name)
		if loose := identifier.FindString(codeBlock.ReplaceAllString(text, "")); loose != "" {
			t.Errorf("%s has %s outside an example, where nothing checks it", name, loose)
		}
		blocks := codeBlock.FindAllStringSubmatch(text, -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no examples", name)
		}
		for _, block := range blocks {
			for paragraph := range strings.SplitSeq(block[2], "\n\n") {
				e := example{}
				for line := range strings.Lines(paragraph) {
					field, value, _ := strings.Cut(line, ":")
					e[field] = strings.TrimSpace(value)
				}
				if got := e.rework(t); !maps.Equal(got, e) {
					t.Errorf("%s says\n%s\nand the code gives\n%v", name, paragraph, got)
				}
			}
		}
	}
}

// rework copies an example's inputs and computes the rest.
func (e example) rework(t *testing.T) example {
	switch fields := strings.Join(slices.Sorted(maps.Keys(e)), " "); fields {
	case "canonical cid":
		return e.with("canonical", filepath.Base(must(flatfs.Layout{Format: flatfs.CASL}.PathOfString(e["cid"]))))
	case "cid key":
		return e.with("key", flatfs.Key(cid.MustParse(e["cid"])).Name())
	case "cid key multihash":
		c := cid.MustParse(e["cid"])
		return e.with("key", flatfs.Key(c).Name()).with("multihash", hex.EncodeToString(c.Hash()))
	case "cid shifted":
		return e.with("shifted", shift(e["cid"]))
	case "cid layout path":
		return e.with("path", must(parseLayout(e["layout"]).PathOfString(e["cid"])))
	case "cid layout path text":
		c := must(cid.MustParse(e["cid"]).Prefix().Sum([]byte(e["text"])))
		return e.with("cid", c.String()).with("path", must(parseLayout(e["layout"]).Path(c)))
	case "folder name shard":
		return e.with("folder", must(flatfs.ParseShard(e["shard"])).Func()(e["name"]))
	case "layout marker", "layout sharding":
		name, content, _ := parseLayout(e["layout"]).Marker()
		layout := must(flatfs.ParseMarker(name, []byte(e["marker"]+e["sharding"])))
		return e.with("layout", layout.String()).with(strings.TrimPrefix(fields, "layout "), strings.TrimSuffix(string(content), "\n"))
	case "detected file":
		dir := t.TempDir()
		create(t, filepath.Join(dir, e["file"]), "")
		found := caslfs.Answer(t.Context(), conformance.Request{Op: conformance.OpDetect, Dir: dir}).Layout
		return e.with("detected", strings.TrimSpace(found.Format+" "+found.Shard+" "+found.Extension))
	}
	return example{"error": "no check is written for these fields"}
}

func (e example) with(field, value string) example {
	e = maps.Clone(e)
	e[field] = value
	return e
}

func create(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o777) // the write reports it
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func parseLayout(text string) flatfs.Layout {
	words := append(strings.Fields(text), "", "")
	layout := flatfs.Layout{Format: flatfs.Format(words[0]), Extension: words[2]}
	if words[1] != "" {
		layout.Shard = must(flatfs.ParseShard(words[1]))
	}
	return layout
}

// shift follows the steps of "The FlatFS key of a DASL CID" to the letter.
func shift(text string) string {
	const digits = "abcdefghijklmnopqrstuvwxyz234567"
	var d [56]int
	for i, digit := range text[4:] {
		d[i] = strings.IndexRune(digits, digit)
	}
	var key []byte
	for i := range 55 {
		key = append(key, digits[(d[i]<<1|d[i+1]>>4)&31])
	}
	return strings.ToUpper(string(key))
}

func TestShiftGivesKubosKeys(t *testing.T) {
	tried := 0
	for _, c := range vectors.Load().Paths {
		if name := c.CASL.Name; len(name) == 59 && (strings.HasPrefix(name, "bafk") || strings.HasPrefix(name, "bafy")) {
			if tried++; shift(name) != c.FlatFS.Key {
				t.Errorf("%s: got %s, want %s", c.ID, shift(name), c.FlatFS.Key)
			}
		}
	}
	if tried < 20 {
		t.Errorf("only %d vectors have the shape", tried)
	}
}

func TestShardFigures(t *testing.T) {
	var cids []cid.Cid
	for i := range 100_000 {
		cids = append(cids, cid.NewCidV1(cid.Raw, must(multihash.Sum([]byte(strconv.Itoa(i)), multihash.SHA2_256, -1))))
	}
	var table strings.Builder
	for _, format := range []string{"casl", "flatfs"} {
		for _, shard := range []string{"prefix/2", "suffix/2", "next-to-last/2"} {
			layout, files := parseLayout(format+" "+shard), map[string]int{}
			for _, c := range cids {
				files[must(layout.Path(c))[:2]]++
			}
			counts := slices.Sorted(maps.Values(files))
			_, _ = message.NewPrinter(language.English).Fprintf(&table, "| %s | `%s` | %d | %d | %d |\n",
				format, shard, len(counts), counts[0], counts[len(counts)-1])
		}
	}
	if !strings.Contains(readText("CASL.md"), fmt.Sprintf("|\n%s\n", &table)) {
		t.Errorf("CASL.md should have these rows:\n%s", &table)
	}
}
