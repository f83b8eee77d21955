package links

import (
	"bytes"
	"io"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/polydawn/refmt/tok"
)

// MaxSniffed is the largest block that is worth giving to [Sniff]. It is four times
// the largest that IPFS peers exchange.
const MaxSniffed = 8 << 20

// Sniff guesses a block's codec from its bytes, for stores that keep none, and returns
// its links. The codec is dag-pb if the block decodes as that, dag-cbor for a map, list
// or link, dag-json for JSON that has a link, and otherwise raw.
func Sniff(data []byte) (codec uint64, links []cid.Cid) {
	if len(data) == 0 {
		return cid.Raw, nil
	}
	if codec = codecByFirstByte(data[0]); codec == cid.DagJSON && !bytes.Contains(data, []byte(`"/"`)) {
		return cid.Raw, nil
	}
	links, err := Decode(codec, data)
	if err != nil || codec == cid.DagJSON && len(links) == 0 {
		return cid.Raw, nil
	}
	return codec, links
}

func codecByFirstByte(first byte) uint64 {
	switch {
	case first == 0x0a || first == 0x12: // the fields Data and Links
		return cid.DagProtobuf
	case first >= 0x80 && first < 0xc0 || first == 0xd8: // a list, a map or a tag
		return cid.DagCBOR
	case first == '{' || first == '[':
		return cid.DagJSON
	}
	return cid.Raw
}

// StartsLikeNode reads the start of a block that is too large to sniff. It returns
// false only if the block is none of dag-pb, dag-cbor and dag-json.
func StartsLikeNode(r io.Reader) (bool, error) {
	start := make([]byte, 4<<10)
	if _, err := io.ReadFull(r, start); err != nil {
		return false, err
	}
	if codecByFirstByte(start[0]) != cid.DagCBOR {
		text := bytes.TrimLeft(start, " \t\r\n") // which may come before JSON
		return len(text) == 0 || codecByFirstByte(start[0]) != cid.Raw || codecByFirstByte(text[0]) == cid.DagJSON, nil
	}
	// A quarter of all blobs start with such a byte. Read as CBOR, most of them end or fail within 4 KiB.
	rest := bytes.NewReader(start)
	tokens := cborTokens(rest)
	for {
		var token tok.Token
		if done, err := tokens.Step(&token); done || err != nil {
			// A string that is too long for the decoder is valid all the same.
			return err != nil && (rest.Len() == 0 || strings.Contains(err.Error(), "oversized")), nil
		}
	}
}
