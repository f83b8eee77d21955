// Package dagtest builds blocks that link to each other.
package dagtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/ipld/go-ipld-prime/codec/dagcbor"
	"github.com/ipld/go-ipld-prime/datamodel"
	"github.com/ipld/go-ipld-prime/fluent/qp"
	cidlink "github.com/ipld/go-ipld-prime/linking/cid"
	"github.com/ipld/go-ipld-prime/node/basicnode"
	"github.com/multiformats/go-multihash"
)

// CID hashes a block.
func CID(codec, hash uint64, data []byte) cid.Cid {
	sum, err := multihash.Sum(data, hash, -1)
	if err != nil {
		panic(err)
	}
	return cid.NewCidV1(codec, sum)
}

// RawCID is the CID that a plain put gives.
func RawCID(data []byte) cid.Cid { return CID(cid.Raw, multihash.SHA2_256, data) }

// CBORList is a dag-cbor list of links.
func CBORList(links ...cid.Cid) []byte {
	var out bytes.Buffer
	list, err := qp.BuildList(basicnode.Prototype.Any, -1, func(list datamodel.ListAssembler) {
		for _, link := range links {
			qp.ListEntry(list, qp.Link(cidlink.Link{Cid: link}))
		}
	})
	if err == nil {
		err = dagcbor.Encode(list, &out)
	}
	if err != nil {
		panic(err)
	}
	return out.Bytes()
}

// Nested is a dag-cbor list that holds c inside so many identity CIDs. It is built from the
// inside out as a list of headers, since copying each level would take quadratic time.
func Nested(c cid.Cid, depth int) []byte {
	pieces := [][]byte{CBORList(c)}
	size := len(pieces[0])
	for range depth {
		start := binary.AppendUvarint([]byte{0, 1, cid.DagCBOR, multihash.IDENTITY}, uint64(size))
		header := append(binary.BigEndian.AppendUint32([]byte{0x81, 0xd8, 42, 0x5a}, uint32(len(start)+size)), start...)
		pieces, size = append(pieces, header), size+len(header)
	}
	slices.Reverse(pieces)
	return slices.Concat(pieces...)
}

// Promptly fails the test if run takes far longer than its small input explains.
func Promptly(t *testing.T, run func(context.Context) error) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	err := run(ctx)
	if ctx.Err() != nil {
		t.Fatalf("still running after 20 s: %.200v", err)
	}
	return err
}
