package flatfs_test

import (
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"

	"github.com/caslfs/flatfs"
)

var pastedForms = strings.Split(strings.NewReplacer("@", exampleCID, "^", strings.ToUpper(exampleCID), "%", exampleKey).Replace(
	"@|^| @\r\n|\ufeff@|\"@\"|“@”|<@>|/ipfs/@|/ipfs/@/|ipfs://@|IPFS://^|dweb:/ipfs/@|rasl://@|rasl://@;a.example/|"+
		"https://a.example/ipfs/@?format=raw#x|https://@.ipfs.a.example/|https://a.example/.well-known/rasl/@|a.example/ipfs/@/|@.ipfs.a.example/|"+
		`%|/%|%.data|3B/%.data|C:\my blocks\3B\%.data|/ipfs/blocks/3B/%.data|nq/@|@.data|B%.data`), "|")

func TestPastedForms(t *testing.T) {
	want, forms := cid.MustParse(exampleCID), pastedForms
	for base := range multibase.EncodingToStr {
		if base != multibase.Identity {
			forms = append(forms, must(want.StringOfBase(base)))
		}
	}
	for _, text := range append(forms, strings.ToUpper(exampleCID[1:])) {
		if got, err := flatfs.ParseCID(text); got != want {
			t.Errorf("%q: %s, %v", text, got, err)
		}
	}
}

func TestBadCIDsSayWhatIsWrong(t *testing.T) {
	v0 := cid.NewCidV0(cid.MustParse(exampleCID).Hash()).String()
	for text, want := range map[string]string{
		"":                                       "empty",
		exampleCID[:50]:                          "cut short",
		exampleCID + "aaaaaaaa":                  "too long",
		exampleCID[:20] + "b" + exampleCID[20:]:  "too many or too few",
		exampleCID[:20] + "1" + exampleCID[21:]:  "character 21",
		exampleCID[:20] + "\n" + exampleCID[20:]: "line break",
		v0[:45]:                                  "46 characters",
		v0[:45] + "0":                            "base58 alphabet",
		"Qm" + strings.Repeat("z", 44):           "no sha2-256 digest",
		strings.ToLower(v0):                      "letter case",
		exampleKey[:54]:                          "55 base32",
		"!" + exampleCID:                         "multibase prefix",
		"/ipfs/" + v0 + "/a.txt":                 "not a block",
		"/ipns/a.example":                        "IPNS",
		"ftp://" + v0:                            "scheme",
		"https://a.example/":                     "no /ipfs/CID",
		strings.Repeat("z", 1e6):                 "longer than",
	} {
		fails(t, errorOf(flatfs.ParseCID(text)), flatfs.ErrInvalidCID, want)
	}
}
