package dag

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/polydawn/refmt/cbor"
	"github.com/polydawn/refmt/tok"

	"github.com/caslfs/flatfs"
)

// maxSniffed is four times the largest block that IPFS peers exchange.
const maxSniffed = 8 << 20

// Sniff guesses a block's codec from its bytes, for stores that keep none. It is
// dag-pb for a node that has links or is UnixFS, dag-cbor for a map, list or
// link, dag-json for JSON that has a link, and otherwise raw.
func Sniff(data []byte) uint64 {
	codec, _ := sniff(data)
	return codec
}

func sniff(data []byte) (codec uint64, links []cid.Cid) {
	if len(data) == 0 {
		return cid.Raw, nil
	}
	if codec = codecByFirstByte(data[0]); codec == cid.DagJSON && !bytes.Contains(data, []byte(`"/"`)) {
		return cid.Raw, nil
	}
	links, err := Links(codec, data)
	if err == nil && (len(links) > 0 || codec == cid.DagCBOR || codec == cid.DagProtobuf && isUnixFS(data)) {
		return codec, links
	}
	return cid.Raw, nil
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

// startsLikeNode reads the start of a block that is too large to sniff. It says
// no only if the block is none of dag-pb, dag-cbor and dag-json.
func startsLikeNode(r io.Reader) (bool, error) {
	start := make([]byte, 4<<10)
	if _, err := io.ReadFull(r, start); err != nil {
		return false, err
	}
	if codecByFirstByte(start[0]) != cid.DagCBOR {
		text := bytes.TrimLeft(start, " \t\r\n") // which may come before JSON
		return len(text) == 0 || codecByFirstByte(start[0]) != cid.Raw || codecByFirstByte(text[0]) == cid.DagJSON, nil
	}
	// A quarter of all blobs start with such a byte. Most then soon end, or are no CBOR.
	rest := bytes.NewReader(start)
	tokens := anyInteger{cbor.NewDecoder(cbor.DecodeOptions{CoerceUndefToNull: true, RejectIndefinite: true}, rest)}
	for {
		var token tok.Token
		if done, err := tokens.Step(&token); done || err != nil {
			// A string that is too long for the decoder is valid all the same.
			return err != nil && (rest.Len() == 0 || strings.Contains(err.Error(), "oversized")), nil
		}
	}
}

// identify returns the likely CID of a listed block, and its links. A raw name
// proves nothing in either layout: it is what a put by multihash gives.
func identify(ctx context.Context, store *flatfs.Store, file flatfs.BlockInfo) (cid.Cid, linked) {
	if file.CID.Type() != cid.Raw {
		return file.CID, readLinks(ctx, store, file.CID)
	}
	if file.Size > maxSniffed {
		return file.CID, linked{}
	}
	data, err := store.Get(ctx, file.CID)
	if err != nil {
		return file.CID, linked{err: err}
	}
	codec, links := sniff(data)
	return cid.NewCidV1(codec, file.CID.Hash()), linked{links: links}
}
