package dag

import (
	"bytes"
	"context"

	"github.com/ipfs/go-cid"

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
	switch first := data[0]; {
	case first == 0x0a || first == 0x12: // the fields Data and Links
		codec = cid.DagProtobuf
	case first >= 0x80 && first < 0xc0 || first == 0xd8: // a list, a map or a tag
		codec = cid.DagCBOR
	case (first == '{' || first == '[') && bytes.Contains(data, []byte(`"/"`)):
		codec = cid.DagJSON
	default:
		return cid.Raw, nil
	}
	links, err := Links(codec, data)
	if err == nil && (len(links) > 0 || codec == cid.DagCBOR || codec == cid.DagProtobuf && isUnixFS(data)) {
		return codec, links
	}
	return cid.Raw, nil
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
