package layout

import (
	"encoding/binary"
	"strings"

	"github.com/multiformats/go-varint"

	"github.com/caslfs/flatfs/internal/block"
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
	if _, ok := block.ParseDigest(multihash); !ok {
		return 0, nil
	}
	return codec, multihash
}
