package lost

import (
	"context"
	"encoding/binary"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// Placeholder stands in for a lost block that may have children. Stock Kubo's GC
// takes a missing block in MFS for one that was never fetched, and an empty file
// for a node with no links. It stops only at a block that does not decode, and no
// codec that has links accepts this first byte.
const Placeholder = "\xff\nThis block was damaged, and `casl repair` moved it to " + maintenance.QuarantineDir +
	".\nThis placeholder keeps `ipfs repo gc` from deleting the blocks below it.\n"

const (
	// MaxNode is twice the largest block that IPFS nodes exchange.
	MaxNode = 4 << 20
	// maxLeafOverhead is what UnixFS wraps around a leaf's data. A link alone takes more.
	maxLeafOverhead = 24

	// The protobuf tags of dag-pb's two fields.
	dataTag, linksTag = 0x0a, 0x12
)

// afterData is what follows a leading Data field, which is nothing in a leaf.
func afterData(node []byte) (rest []byte, ok bool) {
	if len(node) == 0 || node[0] != dataTag {
		return nil, false
	}
	length, n := binary.Uvarint(node[1:])
	if n <= 0 || length > uint64(len(node)-1-n) {
		return nil, false
	}
	return node[1+n+int(length):], true
}

// HasLinks says whether a dag-pb node has links, without decoding it.
func HasLinks(node []byte) bool {
	if rest, ok := afterData(node); ok { // the links may come after the data
		node = rest
	}
	return len(node) > 0 && node[0] == linksTag
}

// LeafSize is the size of a damaged block's file if that still has the form of a
// dag-pb leaf, and otherwise 0.
func LeafSize(ctx context.Context, b backend.Backend, path string) int {
	data, err := b.Read(ctx, path, MaxNode)
	if rest, ok := afterData(data); err != nil || !ok || len(rest) > 0 {
		return 0
	}
	return len(data)
}

// Child is what a dag-pb node says of a block that it links to.
type Child struct {
	// treeSize counts the block and all below it.
	treeSize uint64
	// onlyData says that there is no room for a link in the block.
	onlyData bool
}

// IsLeaf says whether the parent shows that the block has no children. Below a
// directory, that takes the block's [LeafSize].
func (c Child) IsLeaf(leafSize int) bool {
	return c.onlyData || leafSize > 0 && c.treeSize == uint64(leafSize)
}

// EachChild visits the links of a dag-pb node. Other bytes have none.
func EachChild(data []byte, visit func(cid.Cid, Child)) {
	if !HasLinks(data) {
		return
	}
	node, err := merkledag.DecodeProtobuf(data)
	if err != nil {
		return
	}
	links := node.Links()
	var dataSizes []uint64
	if file, err := unixfs.FSNodeFromBytes(node.Data()); err == nil && file.NumChildren() == len(links) {
		dataSizes = file.BlockSizes()
	}
	for i, link := range links {
		wrapsData := dataSizes != nil && link.Size > dataSizes[i] && link.Size-dataSizes[i] <= maxLeafOverhead
		visit(link.Cid, Child{treeSize: link.Size, onlyData: wrapsData || link.Cid.Type() == cid.Raw})
	}
}
