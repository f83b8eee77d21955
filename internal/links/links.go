// Package links reads the links in blocks, and walks the DAGs that they form. It
// decodes dag-pb, dag-cbor and dag-json, and knows nothing of UnixFS. An identity
// CID holds its own block, and is never looked up.
package links

import (
	"fmt"

	"github.com/ipfs/go-cid"
	dagpb "github.com/ipld/go-codec-dagpb"
	"github.com/ipld/go-ipld-prime/datamodel"
	cidlink "github.com/ipld/go-ipld-prime/linking/cid"
	"github.com/multiformats/go-multicodec"

	"github.com/caslfs/flatfs/internal/display"
)

// IsLeaf reports whether a codec has no way to write a link.
func IsLeaf(codec uint64) bool {
	switch multicodec.Code(codec) {
	case multicodec.Raw, multicodec.Json, multicodec.Cbor, multicodec.Libp2pKey:
		return true
	}
	return false
}

// CanDecode reports whether a codec has links that [Decode] can read.
func CanDecode(codec uint64) bool { return decoders[codec] != nil }

var decoders = map[uint64]func(*linkCollector, []byte) error{
	cid.DagProtobuf: func(found *linkCollector, data []byte) error { return dagpb.DecodeBytes(found, data) },
	cid.DagCBOR:     decodeCBOR,
	cid.DagJSON:     decodeJSON,
}

// Decode lists the CIDs in a block of the given codec, in order and with repeats.
// It fails with [ErrUnknownCodec] or [ErrMalformed]. Maps and lists may nest 1,024 deep.
func Decode(codec uint64, data []byte) ([]cid.Cid, error) {
	if IsLeaf(codec) {
		return nil, nil
	}
	if !CanDecode(codec) {
		return nil, fmt.Errorf("%w %s: its links cannot be read", ErrUnknownCodec, display.Codec(codec))
	}
	var found linkCollector
	if err := decoders[codec](&found, data); err != nil {
		// Not wrapped: a decoder's io.EOF must not pass for the end of a stream.
		return nil, fmt.Errorf("%w: cannot decode it as %s: %s", ErrMalformed, display.Codec(codec), err.Error())
	}
	return found.links, nil
}

// linkCollector takes a decoder's output and keeps only the links, so that no
// tree of values is built. It is its own assembler for keys, values and lists.
type linkCollector struct{ links []cid.Cid }

func (l *linkCollector) AssignLink(link datamodel.Link) error {
	l.links = append(l.links, link.(cidlink.Link).Cid)
	return nil
}

func (l *linkCollector) BeginMap(int64) (datamodel.MapAssembler, error)   { return mapCollector{l}, nil }
func (l *linkCollector) BeginList(int64) (datamodel.ListAssembler, error) { return l, nil }
func (l *linkCollector) AssembleValue() datamodel.NodeAssembler           { return l }
func (*linkCollector) AssignNull() error                                  { return nil }
func (*linkCollector) AssignBool(bool) error                              { return nil }
func (*linkCollector) AssignInt(int64) error                              { return nil }
func (*linkCollector) AssignFloat(float64) error                          { return nil }
func (*linkCollector) AssignString(string) error                          { return nil }
func (*linkCollector) AssignBytes([]byte) error                           { return nil }
func (*linkCollector) AssignNode(datamodel.Node) error                    { return nil } // only for large integers
func (*linkCollector) Finish() error                                      { return nil }
func (*linkCollector) Prototype() datamodel.NodePrototype                 { return nil }
func (*linkCollector) ValuePrototype(int64) datamodel.NodePrototype       { return nil }

type mapCollector struct{ *linkCollector }

func (m mapCollector) AssembleKey() datamodel.NodeAssembler { return m.linkCollector }
func (m mapCollector) AssembleEntry(string) (datamodel.NodeAssembler, error) {
	return m.linkCollector, nil
}
func (mapCollector) KeyPrototype() datamodel.NodePrototype         { return nil }
func (mapCollector) ValuePrototype(string) datamodel.NodePrototype { return nil }
