package cidlist_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-base32"
	"github.com/multiformats/go-multibase"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/cidlist"
)

func hashOf(n uint64, code uint64) multihash.Multihash {
	hash, err := multihash.Sum(fmt.Append(nil, "block ", n), code, -1)
	if err != nil {
		panic(err)
	}
	return hash
}

var (
	first, second = cid.NewCidV1(cid.Raw, hashOf(1, multihash.SHA2_256)), cid.NewCidV0(hashOf(2, multihash.SHA2_256))
	// In the tables, @ and % stand for two CIDs, and ~ for the second less its end.
	expand   = strings.NewReplacer("@", first.String(), "%", second.String(), "~", second.String()[:40]).Replace
	contract = strings.NewReplacer(first.String(), "@", second.String(), "%").Replace
)

func TestListsThatAreRead(t *testing.T) {
	// The entries come first. A mention is in round brackets, or in square ones if it is commented out.
	for text, want := range map[string]string{
		"@\r%\r":                           "@%",
		"\ufeff@\r\n\ufeff%\u200b\u00a0\n": "@%",
		"CID\n@,\n,,\n\"%\";photos":        "@%",
		"@ my photos\n@":                   "@@",
		"my blocks/nq/@":                   "@",
		"@\n# was %":                       "@[%]",
		"@ # was %":                        "@(%)",
		"@ # was ~":                        "@",
		"@ # not %\n%":                     "@%",
		"@ indirect through %":             "@(%)",
		"@ recursive copy of %":            "@(%)",
		"@ 12 %.car":                       "@(%)",
		"@ -  %/":                          "@(%)",
		"added @ %.car\nadded % ":          "@%",
		"[\n \"@\",\n \"/ipfs/%\"\n]":      "@%",
		`{"cid":"@","cid":"%"}`:            "@%",
		`{"cid":"@","file":"\"}%"}`:        "@(%)",
		`{"path":"%","cid":"@"}{}` + "\n@": "@@(%)",
	} {
		list, err := cidlist.Read(iotest.OneByteReader(strings.NewReader(expand(text))))
		var got strings.Builder
		for _, c := range list.CIDs {
			got.WriteString(c.String())
		}
		for _, mention := range list.Mentions {
			fmt.Fprintf(&got, map[bool]string{false: "(%s)", true: "[%s]"}[mention.CommentedOut], mention.CID)
		}
		if contract(got.String()) != want || err != nil {
			t.Errorf("%q: got %s, %v, want %s", text, contract(got.String()), err, want)
		}
	}
}

func TestListsThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n\r\r\n/ipfs/@,/ipfs/%":       "line 4: there are several",
		"@ %,":                            "several",
		"My roots\n@":                     "must start with #",
		"@%":                              "several",
		"@ through %":                     "several",
		"@ - %":                           "several",
		"@#%":                             "several",
		"added @,%":                       "several",
		"@ ~":                             "mistyped",
		"/ipfs/~,/ipfs/@":                 "mistyped",
		"removed @":                       `"removed " comes before`,
		"@\x00%":                          "NUL",
		"[@, %]":                          "not valid JSON",
		"[\n\"@\"\n]\n" + `{"cid":"@"`:    "line 4: the JSON that starts here is cut short",
		`{"cid":"@","parent":"%"}`:        `".parent"`,
		`{"cid":"@","%":true}`:            "no field of a known list",
		`{"cid":"@ %"}`:                   "several",
		`{"blocks":3}`:                    "no field that lists a CID",
		`{"Ref":"","Err":"not found"}`:    `failed: "not found"`,
		`{"kind":"misplaced","cid":"@"}`:  "casl verify",
		strings.Repeat("[", 100):          "nests",
		"@ " + strings.Repeat("z", 70000): "longer than",
	} {
		if _, err := cidlist.Read(strings.NewReader(expand(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFailedReadIsNoShortList(t *testing.T) {
	for _, text := range []string{"@", "@\n", `{"cid":`} {
		if _, err := cidlist.Read(io.MultiReader(strings.NewReader(expand(text)), iotest.ErrReader(io.ErrClosedPipe))); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

var (
	encodings = slices.DeleteFunc(slices.Sorted(maps.Keys(multibase.EncodingToStr)), func(e multibase.Encoding) bool { return e == multibase.Identity })
	forms     = []string{"@", "@", "@", "@", "/ipfs/@", "ipfs://@", "https://a.example/ipfs/@", "https://@.ipfs.a.example/", "rasl://@",
		"nq/@.data", `"@"`, "<@>", "added @", `{"cid":"@"}`}
	joints = []string{"", " ", "\t", "\n", "\n", "\r", ",", ";", "|", `"`, "'", "(", ")", "[", "]", "{", "}", "/", `\`, ".", ":", "=", "-", "_", "+",
		"?", "?x=", "&", "#", " #", " # ", "%2F", "%20", "\u00a0", "\u200b", "\u2028", "\u3000", "\ufeff", "\v", "\x00", "\xff",
		" -> ", " through ", " indirect through ", " recursive ", " 12 ", "x", "b", "z", "7", "name"}
)

// spell returns a new block's multihash, and one of the ways to write its CID.
func spell(r *rand.Rand) (multihash.Multihash, string) {
	hash := hashOf(r.Uint64(), multihash.SHA2_256)
	var text string
	switch r.IntN(5) {
	case 0:
		text = cid.NewCidV0(hash).String()
	case 1:
		text = base32.RawStdEncoding.EncodeToString(hash)
	case 2:
		text = cid.NewCidV1(cid.DagProtobuf, hash).String()
	default:
		hash = hashOf(r.Uint64(), []uint64{multihash.SHA2_256, multihash.SHA2_512, multihash.BLAKE3, multihash.IDENTITY}[r.IntN(4)])
		codec := []uint64{cid.Raw, cid.DagCBOR, cid.DagJSON}[r.IntN(3)]
		text = cid.NewCidV1(codec, hash).Encode(multibase.MustNewEncoder(encodings[r.IntN(len(encodings))]))
	}
	return hash, strings.Replace(forms[r.IntN(len(forms))], "@", text, 1)
}

// checkNoneDropped puts a CID between each two joints, and says whether the list was read.
func checkNoneDropped(t *testing.T, r *rand.Rand, joints ...string) bool {
	var hashes []multihash.Multihash
	text := joints[0]
	for _, joint := range joints[1:] {
		hash, spelled := spell(r)
		hashes, text = append(hashes, hash), text+spelled+joint
	}
	if c, err := flatfs.ParseCID(text); err == nil {
		t.Fatalf("ParseCID(%q) = %s", text, c)
	}
	if c, below, err := flatfs.ParseReference(text); err == nil && below == "" {
		t.Fatalf("ParseReference(%q) = %s", text, c)
	}
	list, err := cidlist.Read(strings.NewReader(text))
	if err != nil {
		if !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("%q: %v", text, err)
		}
		return false
	}
	for _, mention := range list.Mentions {
		list.CIDs = append(list.CIDs, mention.CID)
	}
	for _, hash := range hashes {
		if !slices.ContainsFunc(list.CIDs, func(c cid.Cid) bool { return bytes.Equal(c.Hash(), hash) }) {
			t.Fatalf("%q: got %v, without %s", text, list.CIDs, hash)
		}
	}
	return true
}

func TestNoCIDIsDropped(t *testing.T) {
	const rounds = 20_000
	r, read := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		between := make([]string, 3+r.IntN(2))
		for i := range between {
			if inner := i > 0 && i < len(between)-1; inner || r.IntN(4) == 0 {
				for range 1 + r.IntN(2) {
					between[i] += joints[r.IntN(len(joints))]
				}
			}
		}
		if checkNoneDropped(t, r, between...) {
			read++
		}
	}
	if read < rounds/50 {
		t.Errorf("only %d lists were read", read)
	}
}

func FuzzNoCIDIsDropped(f *testing.F) {
	for i, joint := range joints {
		f.Add(uint64(i), "", joint, "")
	}
	f.Add(uint64(0), `{"Keys":{"`, `":{"Name":"`, `"}}}`)
	f.Fuzz(func(t *testing.T, seed uint64, before, between, after string) {
		if strings.HasPrefix(before, "\xff\xfe") || strings.HasPrefix(before, "\xfe\xff") {
			t.Skip("as UTF-16, the text holds no CID")
		}
		checkNoneDropped(t, rand.New(rand.NewPCG(seed, 0)), before, between, after)
	})
}
