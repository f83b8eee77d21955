package cidscan

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"
)

func TestACIDIsFoundInsideAWordInEveryBase(t *testing.T) {
	for _, want := range []cid.Cid{cid.MustParse("bafkqaaa"), cid.MustParse("bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq")} {
		for encoding, name := range multibase.EncodingToStr {
			text := "x" + want.Encode(multibase.MustNewEncoder(encoding)) + "a1"
			if encoding != multibase.Identity && !slices.ContainsFunc(Find(text), func(m Match) bool { return m.CID == want }) {
				t.Errorf("%s: %q gave %v", name, text, Find(text))
			}
		}
	}
}

func TestOrdinaryNamesHoldNoCID(t *testing.T) {
	random, digest := rand.NewChaCha8([32]byte{}), make([]byte, 32)
	names := []string{"bafflingly_long_name_of_a_file.txt", "IMG_20240101_0001.jpg", "Qmail", "0000000000000000000000000000000000000000"}
	for range 2000 {
		_, _ = random.Read(digest)
		names = append(names, hex.EncodeToString(digest), "x"+base64.URLEncoding.EncodeToString(digest))
	}
	for _, name := range names {
		if matches := Find(name); len(matches) > 0 {
			t.Errorf("%q: %v", name, matches)
		}
	}
}
