package generator

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"

	"github.com/caslfs/flatfs/vectors"
)

const readingSection = "CASL.md#reading-a-cid"

type named struct{ id, text string }

type inputMaker struct {
	kubo
	t     *testing.T
	cases []vectors.Input
}

func inputs(t *testing.T) []vectors.Input {
	m := inputMaker{kubo: newKubo(t, "next-to-last/2"), t: t}
	hello := m.put(rawSHA256, "hello")
	m.invalid(hello)
	m.nonCanonical(hello)
	m.binary(hello)
	m.long()
	m.otherLayouts(hello)
	return m.cases
}

func base32Of(parts ...[]byte) string {
	return must(multibase.Encode(multibase.Base32, slices.Concat(parts...)))
}

func (m *inputMaker) invalid(hello string) {
	hash := cid.MustParse(hello).Hash()
	digest := hash[2:]
	for _, c := range []named{
		{"empty", ""},
		{"prefix-only", "b"},
		{"word", "hello"},
		{"unknown-multibase", "!" + hello[1:]},
		{"no-multibase", hello[1:]},
		{"flatfs-key", keyOf(cid.MustParse(hello)).Name()},
		{"digit-outside-base32", hello[:20] + "1" + hello[21:]},
		{"non-ascii-digit", hello[:20] + "é" + hello[21:]},
		{"inner-space", hello[:20] + " " + hello[20:]},
		{"parent-folder", "../" + hello},
		{"with-extension", hello + ".data"},
		{"version-only", base32Of([]byte{1})},
		{"no-multihash", base32Of([]byte{1, 0x55})},
		{"no-digest", base32Of([]byte{1, 0x55, 0x12, 0x20})},
		{"digest-short", base32Of([]byte{1, 0x55}, hash[:33])},
		{"trailing-byte", base32Of([]byte{1, 0x55}, hash, []byte{0})},
		{"version-0", base32Of([]byte{0, 0x55}, hash)},
		{"version-2", base32Of([]byte{2, 0x55}, hash)},
		{"padded-version", base32Of([]byte{0x81, 0, 0x55}, hash)},
		{"padded-codec", base32Of([]byte{1, 0xd5, 0}, hash)},
		{"padded-hash-code", base32Of([]byte{1, 0x55, 0x92, 0, 0x20}, digest)},
		{"padded-length", base32Of([]byte{1, 0x55, 0x12, 0xa0, 0}, digest)},
		{"ten-byte-codec", base32Of([]byte{1}, slices.Repeat([]byte{0xff}, 9), []byte{1}, hash)},
		{"huge-length", base32Of([]byte{1, 0x55, 0x12, 0xff, 0xff, 0xff, 0xff, 0x7f}, digest)},
		{"v0-short", emptyDirCID[:45]},
		{"v0-long", emptyDirCID + "1"},
		{"v0-digit-outside-base58", emptyDirCID[:45] + "0"},
		{"v0-lowercased", strings.ToLower(emptyDirCID)},
	} {
		if stdout, _, err := m.Try(nil, "cid", "format", "--", c.text); err == nil {
			m.t.Fatalf("Kubo reads %s as %s", c.id, stdout)
		}
		m.both("invalid-"+c.id, vectors.Input{Input: &c.text, Refusal: vectors.Refusal{Error: vectors.InvalidCID}}, "", "")
	}
}

// nonCanonical is text that Kubo reads and a stricter reader need not.
func (m *inputMaker) nonCanonical(hello string) {
	last := len(hello) - 1
	v0 := cid.MustParse(emptyDirCID).Bytes()
	for _, c := range []named{
		{"mixed-case", hello[:30] + strings.ToUpper(hello[30:])},
		{"lower-prefix-upper-digits", "b" + strings.ToUpper(hello[1:])},
		{"upper-prefix-lower-digits", "B" + hello[1:]},
		{"leftover-bits-1", hello[:last] + string(hello[last]+1)},
		{"leftover-bits-2", hello[:last] + string(hello[last]+2)},
		{"leftover-bits-3", hello[:last] + string(hello[last]+3)},
		{"v0-in-base32", base32Of(v0)},
		{"v0-behind-z", "z" + emptyDirCID},
	} {
		either := vectors.Input{Input: &c.text, Refusal: vectors.Refusal{Error: vectors.InvalidCID, Observed: "result"}}
		m.both("noncanonical-"+c.id, either, m.locate(c.text), place(vectors.DefaultCASL(), m.canonical(c.text)[0]))
	}
}

// binary cases reach Kubo as text: hexadecimal for a CIDv1.
func (m *inputMaker) binary(hello string) {
	inHex := func(text string) string { return "f" + hex.EncodeToString(cid.MustParse(text).Bytes()) }
	for _, c := range []named{
		{"v1", inHex(hello)},
		{"v1-two-byte-codec", inHex(m.put(withCodec("dag-json"), "{}"))},
		{"v0", emptyDirCID},
	} {
		m.both("bytes-"+c.id, vectors.Input{Bytes: inHex(c.text)[1:]}, m.locate(c.text), place(vectors.DefaultCASL(), m.canonical(c.text)[0]))
	}
}

func (m *inputMaker) both(id string, c vectors.Input, flatFSPath, caslPath string) {
	c.Case = vectors.Case{ID: "flatfs-" + id, Section: readingSection, Source: m.source}
	c.Profile, c.Layout, c.Path = vectors.FlatFS, vectors.DefaultFlatFS(), flatFSPath
	m.cases = append(m.cases, c)
	c.ID, c.Profile, c.Layout, c.Path = "casl-"+id, vectors.CASL, vectors.DefaultCASL(), caslPath
	m.cases = append(m.cases, c)
}

func (m *inputMaker) add(about vectors.Case, profile vectors.Profile, layout vectors.Layout, input, path string) {
	c := vectors.Input{Case: about, Profile: profile, Layout: layout, Input: &input, Path: path}
	if path == "" {
		c.Error = vectors.NameTooLong
	}
	m.cases = append(m.cases, c)
}

// long has the last length that fits and the first that does not.
func (m *inputMaker) long() {
	for _, length := range []int{153, 154} {
		c := identity(length)
		about := vectors.Case{ID: fmt.Sprintf("flatfs-identity-%d", length), Section: "FLATFS.md#paths", Source: librarySource()}
		m.add(about, vectors.FlatFS, vectors.DefaultFlatFS(), c.String(), libraryPath(m.t, "next-to-last/2", keyOf(c)))
		if either := &m.cases[len(m.cases)-1]; either.Error != "" { // the limit is the file system's
			either.Path, either.Observed = place(either.Layout, keyOf(c).Name()), "error"
		}
	}
	for _, c := range []struct {
		extension string
		length    int
	}{{"", 153}, {"", 154}, {".data", 150}, {".data", 151}} {
		layout, name := caslLayout("next-to-last/2", c.extension), m.canonical(identity(c.length).String())[0]
		path := place(layout, name)
		if len(name+c.extension) > 255 {
			path = ""
		}
		about := vectors.Case{ID: fmt.Sprintf("casl-identity-%d%s", c.length, c.extension), Section: "CASL.md#names-and-their-length", Source: fromSpec}
		m.add(about, vectors.Additions, layout, name, path)
	}
}

func (m *inputMaker) otherLayouts(hello string) {
	for _, shard := range []string{"next-to-last/1", "next-to-last/3", "suffix/2", "prefix/5"} {
		k := newKubo(m.t, shard)
		about := vectors.Case{ID: "flatfs-" + slug(shard), Section: "FLATFS.md#shard-functions", Source: k.source}
		m.add(about, vectors.FlatFS, flatFSLayout(shard), hello, k.locate(k.put(rawSHA256, "hello")))
		about = vectors.Case{ID: "casl-" + slug(shard), Section: "CASL.md#other-shard-functions", Source: fromSpec}
		m.add(about, vectors.Additions, caslLayout(shard, ""), hello, place(caslLayout(shard, ""), hello))
	}
	for _, extension := range []string{".data", ".b", ".block.bin"} {
		layout := caslLayout("next-to-last/2", extension)
		about := vectors.Case{ID: "casl-extension" + extension, Section: "CASL.md#extensions", Source: fromSpec}
		m.add(about, vectors.CASL, layout, hello, place(layout, hello))
	}
}
