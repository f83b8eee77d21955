package fsck

import (
	"context"
	"errors"
	"sync"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	format "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/upkeep"
)

// Kubo's GC stops at a missing block below a pin. Below the MFS root it carries
// on, and deletes the missing block's children. Leaving the damage in place is
// no better: an empty file is a valid dag-pb node that has no links. What stops
// GC everywhere is a block that does not decode, so a lost node that may have
// children gets this in its place. No codec that has links accepts the first byte.
const (
	placeholder = "\xff\nThis block was damaged, and `casl repair` moved it to " + QuarantineFolder +
		".\nThis placeholder keeps `ipfs repo gc` from deleting the blocks below it.\n"
	placeholderDetail = "a placeholder, which keeps `ipfs repo gc` from deleting the lost block's children"
)

const (
	// maxNode is twice the largest block that IPFS nodes exchange.
	maxNode = 4 << 20
	// maxLeafOverhead is what UnixFS wraps around a leaf's data. A link alone takes more.
	maxLeafOverhead = 24
)

func isPlaceholder(ctx context.Context, b backend.Backend, path string, size int64) bool {
	if size != int64(len(placeholder)) {
		return false
	}
	content, _ := b.Read(ctx, path, size)
	return string(content) == placeholder
}

// innerNodes picks, by multihash, the lost blocks that a healthy dag-pb node
// links to as more than a leaf. MFS holds no other kind of node. A lone block that
// nothing links to is safe to lose: Kubo does not start without its MFS root.
func (r *repair) innerNodes(ctx context.Context, lost []Finding) (map[string]bool, error) {
	if r.Drop || !r.Kubo && r.layout.Format != flatfs.FlatFS || len(lost) == 0 {
		return nil, nil
	}
	sizes, unreadable := map[string]uint64{}, map[string]bool{}
	for _, f := range lost {
		unreadable[f.Path] = f.Kind == Unreadable
		info, _ := r.backend.Stat(ctx, f.Path)
		if f.Detail == placeholderDetail {
			info.Size = 0
		}
		sizes[hashOf(f.CID)] = uint64(info.Size)
	}
	var mu sync.Mutex
	inner, anyInner := map[string]bool{}, false
	walker := upkeep.Walker{
		Backend: r.backend, Workers: readers, Progress: r.Progress, Phase: "find parents",
		Unlisted: func(string, error) error { return nil },
	}
	err := walker.Each(ctx, func(ctx context.Context, path string, _ backend.EntryType) error {
		node, err := r.readNode(ctx, path, unreadable)
		if node == nil {
			return err
		}
		links := node.Links()
		for i, link := range links {
			if size, isLost := sizes[hashOf(link.Cid)]; isLost {
				leaf := linksToLeaf(node.Data(), links, i, size)
				mu.Lock()
				inner[hashOf(link.Cid)] = inner[hashOf(link.Cid)] || !leaf
				anyInner = anyInner || !leaf
				mu.Unlock()
			}
		}
		return nil
	})
	// One that nothing links to may be the child of another, which may come back without it.
	mayHaveParent := anyInner || r.Kubo && len(sizes)-len(inner) > 1
	for hash := range sizes {
		if _, linked := inner[hash]; !linked {
			inner[hash] = mayHaveParent
		}
	}
	return inner, err
}

// readNode returns nil for a file that is no dag-pb node. It takes a damaged
// node at its word, which can only add placeholders.
func (r *repair) readNode(ctx context.Context, path string, unreadable map[string]bool) (*merkledag.ProtoNode, error) {
	if upkeep.Recognize(r.layout, path).Standing == upkeep.Stray {
		return nil, nil
	}
	data, err := r.backend.Read(ctx, path, maxNode)
	if err != nil {
		if unreadable[path] || errors.Is(err, backend.ErrNotFound) || errors.Is(err, flatfs.ErrTooLarge) {
			err = nil
		}
		return nil, err
	}
	node, _ := merkledag.DecodeProtobuf(data)
	return node, nil
}

// linksToLeaf goes by the size that a link gives for all that lies below it.
func linksToLeaf(nodeData []byte, links []*format.Link, i int, damagedSize uint64) bool {
	link := links[i]
	if link.Cid.Type() == cid.Raw || damagedSize > 0 && link.Size == damagedSize {
		return true
	}
	file, err := unixfs.FSNodeFromBytes(nodeData)
	if err != nil || file.NumChildren() != len(links) {
		return false
	}
	return link.Size > file.BlockSize(i) && link.Size-file.BlockSize(i) <= maxLeafOverhead
}
