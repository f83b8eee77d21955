package flatfs

import (
	"encoding/binary"
	"strings"

	"github.com/multiformats/go-varint"
)

// A CASL name is a CIDv1 in lowercase base32, behind the multibase prefix "b".

// appendCASLName appends the name of a multihash under a codec.
func appendCASLName(dst []byte, codec uint64, multihash []byte) []byte {
	var buf [64]byte
	binaryCID := append(binary.AppendUvarint(append(buf[:0], 1), codec), multihash...)
	return lowerBase32.AppendEncode(append(dst, 'b'), binaryCID)
}

func caslNameLength(codec uint64, multihash []byte) int {
	return 1 + lowerBase32.EncodedLen(1+varint.UvarintSize(codec)+len(multihash))
}

// parseCASLName decodes a canonical name into buf. The multihash is nil for any other.
func parseCASLName(buf []byte, name string) (codec uint64, multihash []byte) {
	encoded, ok := strings.CutPrefix(name, "b")
	if !ok {
		return 0, nil
	}
	binaryCID, ok := lowerBase32.appendCanonical(buf, encoded)
	if !ok || len(binaryCID) == 0 || binaryCID[0] != 1 {
		return 0, nil
	}
	codec, n, err := varint.FromUvarint(binaryCID[1:])
	if err != nil {
		return 0, nil
	}
	multihash = binaryCID[1+n:]
	if _, ok := digestOf(multihash); !ok {
		return 0, nil
	}
	return codec, multihash
}

// A DASL CID is 36 bytes: version, codec, hash code, length 32 and the digest.
// That is 58 digits with 2 spare bits. Its multihash starts at bit 16, one bit
// into the fourth digit, and makes 55 digits with 3 spare bits.
const (
	daslLength    = 1 + 58
	daslKeyLength = 55
)

// isDASL says whether text is the canonical form of a DASL or BDASL CID, or of
// the dag-pb CID of the same shape.
func isDASL(text string) bool {
	if len(text) != daslLength {
		return false
	}
	switch text[:7] { // the first 30 of the 32 header bits
	case "bafkrei", "bafyrei", "bafkr4i", "bafyr4i", "bafybei":
	default:
		return false
	}
	values := &lowerBase32.values
	var seen byte
	for i := 7; i < daslLength; i++ {
		seen |= values[text[i]]
	}
	return seen != notADigit && values[text[7]]>>3 == 0 && values[text[daslLength-1]]&3 == 0
}

// daslKey derives the FlatFS key of a CID that [isDASL]. Each digit of the key
// is the low four bits of one digit of the CID and the top bit of the next.
func daslKey(key *[daslKeyLength]byte, text string) {
	values := &lowerBase32.values
	digits := text[5:daslLength]
	previous := values[text[4]]
	for i := range daslKeyLength - 1 {
		next := values[digits[i]]
		key[i] = upperAlphabet[(previous<<1|next>>4)&31]
		previous = next
	}
	key[daslKeyLength-1] = upperAlphabet[previous<<1&31]
}
