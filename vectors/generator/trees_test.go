package generator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/vectors"
)

// content is a block before it has a CID.
type content struct {
	recipe
	data string
}

func (c content) block() vectors.Block {
	return vectors.Block{CID: c.cid(c.data).String(), Data: []byte(c.data)}
}

// asked is a read of the same multihash under another codec.
func (c content) asked(codec string) vectors.Block {
	c.codec = codec
	return c.block()
}

var (
	hello      = content{rawSHA256, "hello"}
	emptyMap   = content{withCodec("dag-cbor"), "\xa0"}
	jsonObject = content{withCodec("dag-json"), "{}"}
	unusual    = content{withCodec("eth-block"), "unusual"}
	emptyDir   = content{withCodec("dag-pb"), emptyDirData}

	daslContents = []content{hello, emptyMap, {rawSHA256, ""}, {rawSHA256, "\x00\xff\r\n\x1a\n"}}
	anyContents  = append(slices.Clip(daslContents), jsonObject, content{recipe{"raw", "blake3", -1}, "blake3"},
		content{recipe{"raw", "sha2-512", -1}, "sha2-512"}, content{recipe{"raw", "sha2-256", 20}, "truncated"})

	emptyDirV0 = vectors.Block{CID: emptyDirCID, Data: []byte(emptyDirData)}
	absent     = vectors.Block{CID: rawSHA256.cid("absent").String()}
)

func blocksOf(contents ...content) (blocks []vectors.Block) {
	for _, c := range contents {
		blocks = append(blocks, c.block())
	}
	return blocks
}

func trees(t *testing.T) []vectors.Tree { return append(kuboTrees(t), caslTrees()...) }

func kuboTrees(t *testing.T) (cases []vectors.Tree) {
	add := func(id, shard string, contents []content, strays fileTree, otherReads ...vectors.Block) {
		k := newKubo(t, shard)
		tree := vectors.Tree{
			Case:    vectors.Case{ID: "flatfs-" + id, Section: "FLATFS.md#reading-writing-and-listing", Source: k.source},
			Profile: vectors.FlatFS, Layout: flatFSLayout(shard),
		}
		k.put(emptyDir.recipe, emptyDir.data)
		blocks := []vectors.Block{emptyDirV0}
		for _, c := range contents {
			blocks = append(blocks, vectors.Block{CID: k.put(c.recipe, c.data), Data: []byte(c.data)})
		}
		if tree.Files = snapshot(k.Blocks()); strays == nil {
			tree.Writes = blocks
		}
		for path, text := range strays {
			tree.Files[path] = []byte(text)
			path = filepath.Join(k.Blocks(), path)
			check(os.MkdirAll(filepath.Dir(path), 0o777))
			check(os.WriteFile(path, []byte(text), 0o666))
		}
		tree.Listing = slices.Sorted(strings.FieldsSeq(k.Run("refs", "local")))
		for _, block := range slices.Concat(blocks, otherReads, []vectors.Block{absent}) {
			data, stderr, err := k.Try(nil, "block", "get", block.CID)
			if data = append([]byte{}, data...); err != nil {
				if data = nil; !strings.Contains(stderr, "not found") {
					t.Fatalf("block get %s: %s", block.CID, stderr)
				}
			}
			tree.Reads = append(tree.Reads, vectors.Block{CID: block.CID, Data: data})
		}
		cases = append(cases, tree)
	}
	add("new-repo", "next-to-last/2", nil, nil)
	add("assorted", "next-to-last/2", anyContents, nil)
	add("codecs", "next-to-last/2", []content{hello, {withCodec("dag-cbor"), hello.data}}, nil, hello.asked("dag-json"), emptyDir.block(), emptyDir.asked("raw"))
	add("next-to-last-3", "next-to-last/3", daslContents, nil)
	add("suffix-2", "suffix/2", daslContents, nil)
	add("prefix-3", "prefix/3", daslContents, nil) // one directory for all
	absentKey := keyOf(cid.MustParse(absent.CID)).Name()
	absentPath := place(vectors.DefaultFlatFS(), absentKey)
	add("strays", "next-to-last/2", []content{hello}, fileTree{
		strings.TrimSuffix(absentPath, ".data"):   "absent",
		absentPath + ".bak":                       "absent",
		strings.Replace(absentPath, "/", "/.", 1): "absent",
		absentKey + ".data":                       "absent",
		".temp/" + absentKey + ".data":            "absent",
		"X3/put-1234":                             "partial",
	})
	return cases
}

// caslTrees follow the spec, with go-cid's names and go-ds-flatfs's shard functions.
func caslTrees() (cases []vectors.Tree) {
	// add's result is good until the next call.
	add := func(profile vectors.Profile, id, section string, layout vectors.Layout, blocks ...vectors.Block) *vectors.Tree {
		tree := vectors.Tree{
			Case:    vectors.Case{ID: string(profile) + "-" + id, Section: "CASL.md#" + section, Source: fromSpec},
			Profile: profile, Layout: layout, Writes: blocks, Files: map[string][]byte{}, Reads: append(slices.Clip(blocks), absent),
		}
		for _, block := range blocks {
			c := cid.MustParse(block.CID)
			name := cid.NewCidV1(c.Type(), c.Hash()).String()
			tree.Files[place(layout, name)] = block.Data
			if profile == vectors.Additions {
				tree.Listing = append(tree.Listing, name)
			}
		}
		slices.Sort(tree.Listing)
		if profile == vectors.Additions {
			tree.Files["CASL.json"] = fmt.Appendf(nil, `{"casl":1,"shard":%q,"extension":%q}`+"\n", layout.Shard, layout.Extension)
		}
		cases = append(cases, tree)
		return &cases[len(cases)-1]
	}
	const severalCodecs = "one-hash-under-several-codecs"
	plain := vectors.DefaultCASL()

	add(vectors.DASL, "assorted", "paths", plain, blocksOf(daslContents...)...)
	add(vectors.CASL, "assorted", "paths", plain, blocksOf(anyContents...)...)
	add(vectors.CASL, "extension", "extensions", caslLayout("next-to-last/2", ".data"), blocksOf(daslContents...)...)
	add(vectors.CASL, "two-codecs", "paths", plain, hello.block(), hello.asked("dag-cbor"))
	tree := add(vectors.CASL, "cidv0", "canonical-cid-strings", plain, emptyDirV0)
	tree.Reads = append(tree.Reads, emptyDir.block())

	add(vectors.Additions, "marker", "the-marker", plain, blocksOf(anyContents...)...)
	add(vectors.Additions, "custom-layout", "other-shard-functions", caslLayout("prefix/4", ".bin"), blocksOf(daslContents...)...)
	add(vectors.Additions, "two-names", severalCodecs, plain, hello.block(), hello.asked("dag-json"))
	tree = add(vectors.Additions, "common-codecs", severalCodecs, plain, blocksOf(hello, emptyMap, jsonObject, emptyDir)...)
	tree.Reads = append(tree.Reads, hello.asked("dag-json"), emptyMap.asked("raw"), jsonObject.asked("raw"), emptyDir.asked("eth-block"), emptyDirV0)
	tree = add(vectors.Additions, "recorded-codec", severalCodecs, plain, unusual.block(), hello.asked(unusual.codec))
	tree.Files[".codecs/1"] = []byte("0x90\n")
	tree.Reads = append(tree.Reads, unusual.asked("raw"), hello.block())
	tree = add(vectors.Additions, "unmarked-codec", severalCodecs, plain, unusual.block())
	delete(tree.Files, "CASL.json")
	tree.Writes, tree.Reads = nil, append(tree.Reads, unusual.asked("raw"))

	// No stray is a spelling of a CID that is read, since the file system may ignore case.
	tree = add(vectors.Additions, "strays", "listing", plain, hello.block())
	tree.Writes = nil
	stray := rawSHA256.cid("stray").String()
	last := len(stray) - 1
	for _, path := range []string{
		stray, "zz/" + stray, ".temp/" + stray, place(plain, stray) + ".data",
		place(plain, "bafkrei"+strings.ToUpper(stray[7:last-2])+stray[last-2:]),
		place(plain, stray[:last]+string(stray[last]+1)), place(plain, stray[:last-2]), place(plain, emptyDirCID),
	} {
		tree.Files[path] = []byte("stray")
	}
	return cases
}
