package generator

import (
	"maps"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/vectors"
)

// fileTree maps paths to text.
type fileTree map[string]string

func (f fileTree) with(path, text string) fileTree { return f.and(fileTree{path: text}) }

func (f fileTree) and(other fileTree) fileTree {
	both := maps.Clone(f)
	maps.Copy(both, other)
	return both
}

const standardMarker = `{"casl":1,"shard":"next-to-last/2","extension":""}` + "\n"

// No other program detects layouts, so the answers are the spec's.
func detections(*testing.T) (cases []vectors.Detection) {
	tree := func(layout vectors.Layout, texts ...string) fileTree {
		files := fileTree{}
		for _, text := range texts {
			c := rawSHA256.cid(text)
			switch key := keyOf(c).Name(); layout.Format {
			case "flatfs":
				files[place(layout, key)] = text
			case "helia":
				files[place(layout, "B"+key)] = text
			case "casl":
				files[place(layout, c.String())] = text
			default:
				files[c.String()] = text
			}
		}
		return files
	}
	section := "CASL.md#detection"
	add := func(id string, files fileTree, layout *vectors.Layout, class vectors.ErrorClass) {
		cases = append(cases, vectors.Detection{
			Case: vectors.Case{ID: id, Section: section, Source: fromSpec}, Files: files, Layout: layout, Refusal: vectors.Refusal{Error: class},
		})
	}
	finds := func(id string, files fileTree, layout vectors.Layout) { add(id, files, &layout, "") }
	fails := func(id string, files fileTree, class vectors.ErrorClass) { add(id, files, nil, class) }
	byNames := func(id string, layout vectors.Layout) { finds(id, tree(layout, "one", "two", "three"), layout) }

	flatFS, casl := vectors.DefaultFlatFS(), vectors.DefaultCASL()
	helia, flat := vectors.Layout{Format: "helia", Shard: "suffix/2", Extension: ".data"}, vectors.Layout{Format: "flat"}
	sharding, marker := fileTree{"SHARDING": shardPrefix + flatFS.Shard + "\n"}, fileTree{"CASL.json": standardMarker}

	finds("sharding-only", sharding, flatFS)
	finds("sharding-prefix", fileTree{"SHARDING": shardPrefix + "prefix/5"}, flatFSLayout("prefix/5"))
	finds("sharding-outranks-names", sharding.and(tree(casl, "one")), flatFS)
	finds("marker-outranks-names", marker.and(tree(flatFS, "one")), casl)
	fails("sharding-empty", tree(flatFS, "one").with("SHARDING", ""), vectors.BadMarker)
	fails("both-markers", sharding.and(marker), vectors.MixedLayouts)
	fails("converting-marked", sharding.with("CONVERTING", ""), vectors.Converting)
	fails("converting-unmarked", tree(casl, "one").with("CONVERTING", ""), vectors.Converting)

	byNames("names-flatfs", flatFS)
	byNames("names-flatfs-prefix", flatFSLayout("prefix/5"))
	byNames("names-flatfs-suffix", flatFSLayout("suffix/2"))
	byNames("names-casl", casl)
	byNames("names-casl-extension", caslLayout("next-to-last/2", ".data"))
	byNames("names-casl-next-to-last-3", caslLayout("next-to-last/3", ""))
	byNames("names-helia", helia)
	byNames("names-flat", flat)
	finds("names-flatfs-other-keys", fileTree{"LL/HELLO.data": "x"}, flatFS)
	finds("several-rules-fit", fileTree{"AA/AAAAA.data": "x"}, flatFS)
	finds("one-rule-fits-all", fileTree{"AA/AAAAA.data": "x", "YZ/WXYZ.data": "y"}, flatFSLayout("suffix/2"))
	strays := fileTree{"README.md": "x", "notes/todo.txt": "x", ".DS_Store": "x", "lost+found/": "", "zz/" + rawSHA256.cid("misplaced").String(): "misplaced"}
	finds("strays-ignored", tree(casl, "one").and(strays), casl)
	fails("strays-only", strays, vectors.NoLayout)
	fails("empty", fileTree{}, vectors.NoLayout)
	fails("empty-shards", fileTree{"3B/": "", "nq/": ""}, vectors.NoLayout)
	fails("mixed-flatfs-casl", tree(flatFS, "one").and(tree(casl, "two")), vectors.MixedLayouts)
	fails("mixed-flatfs-helia", tree(flatFS, "one").and(tree(helia, "two")), vectors.MixedLayouts)
	fails("mixed-casl-flat", tree(casl, "one").and(tree(flat, "two")), vectors.MixedLayouts)
	fails("mixed-extensions", tree(casl, "one").and(tree(caslLayout("next-to-last/2", ".data"), "two")), vectors.MixedLayouts)
	fails("mixed-lengths", tree(casl, "one").and(tree(caslLayout("next-to-last/3", ""), "two")), vectors.MixedLayouts)
	fails("mixed-rules", tree(casl, "one").and(tree(caslLayout("suffix/2", ""), "two")), vectors.MixedLayouts)

	section = "CASL.md#the-marker"
	finds("marker-only", marker, casl)
	finds("marker-custom", fileTree{"CASL.json": `{"casl":1,"shard":"suffix/3","extension":".bin"}`}, caslLayout("suffix/3", ".bin"))
	finds("marker-from-an-editor", fileTree{"CASL.json": "\ufeff{\r\n  \"shard\": \"next-to-last/2\",\r\n  \"casl\": 1\r\n}\r\n"}, casl)
	for _, c := range []named{
		{"empty", ""},
		{"not-json", "casl"},
		{"array", "[]"},
		{"version-2", `{"casl":2,"shard":"next-to-last/2"}`},
		{"no-version", `{"shard":"next-to-last/2"}`},
		{"no-shard", `{"casl":1}`},
		{"shard-length-0", `{"casl":1,"shard":"next-to-last/0"}`},
		{"misspelt-member", `{"casl":1,"shard":"next-to-last/2","extention":".data"}`}, //nolint:misspell // on purpose
		{"extension-without-dot", `{"casl":1,"shard":"next-to-last/2","extension":"data"}`},
		{"extension-with-slash", `{"casl":1,"shard":"next-to-last/2","extension":"./../x"}`},
		{"extension-too-long", `{"casl":1,"shard":"next-to-last/2","extension":".0123456789abcdef"}`},
		{"too-large", standardMarker + strings.Repeat(" ", 4096)},
	} {
		fails("marker-"+c.id, fileTree{"CASL.json": c.text}, vectors.BadMarker)
	}
	return cases
}
