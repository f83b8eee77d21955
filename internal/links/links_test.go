package links

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
)

func TestLinksAreFoundPastIntegersOfAnySize(t *testing.T) {
	link := rawCID(nil)
	// BIG is below -2^63 in dag-cbor, and above 2^64 in dag-json.
	spellings := map[uint64]*strings.Replacer{
		cid.DagCBOR: strings.NewReplacer("BIG", "\x3b\xa5\xf7\x02\xb3\xa5\xf7\x02\xb3", "LINK", string(cborList(link)[1:])),
		cid.DagJSON: strings.NewReplacer("BIG", "99999999999999999999", "LINK", `{"/":"`+link.String()+`"}`),
	}
	const malformed = -1
	for _, test := range []struct {
		codec uint64
		block string
		links int
	}{
		{cid.DagCBOR, "BIG", 0},
		{cid.DagCBOR, "\x84LINK\x81BIGBIGLINK", 2},
		{cid.DagCBOR, "\xa3\x61aBIG\x61bLINK\x61cBIG", 1},
		{cid.DagCBOR, "BIGLINK", malformed},
		{cid.DagCBOR, "\x82BIG", malformed},
		{cid.DagCBOR, "\x82\x20\x3b\xff", malformed},
		{cid.DagCBOR, "\xa1BIGLINK", malformed},
		{cid.DagCBOR, "\x9fLINK\xff", malformed},
		{cid.DagJSON, "-BIG", 0},
		{cid.DagJSON, "[LINK,[BIG],-BIG,BIG.5,LINK]\n", 2},
		{cid.DagJSON, `{"/":BIG,"b":LINK,"c":BIG}`, 1},
		{cid.DagJSON, "[BIG]LINK", malformed},
		{cid.DagJSON, "[BIG", malformed},
		{cid.DagJSON, "{BIG:LINK}", malformed},
	} {
		got, err := Decode(test.codec, []byte(spellings[test.codec].Replace(test.block)))
		if errors.Is(err, ErrMalformed) != (test.links == malformed) || !slices.Equal(got, slices.Repeat([]cid.Cid{link}, max(test.links, 0))) {
			t.Errorf("%q: got %v, %v", test.block, got, err)
		}
	}
}
