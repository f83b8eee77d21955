package fsck

import (
	"context"
	"errors"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/lost"
	"github.com/caslfs/flatfs/internal/maintenance"
)

const placeholderDetail = "a placeholder, which keeps `ipfs repo gc` from deleting the lost block's children"

func isPlaceholder(ctx context.Context, b backend.Backend, path string, size int64) bool {
	if size != int64(len(lost.Placeholder)) {
		return false
	}
	content, _ := b.Read(ctx, path, size)
	return string(content) == lost.Placeholder
}

// innerNodes picks, by multihash, the lost blocks that a healthy dag-pb node
// links to as more than a leaf. MFS holds no other kind of node. A lone block that
// nothing links to is safe to lose: Kubo does not start without its MFS root.
// Those that are shown to be leaves are marked as dropped in the list.
func (r *repair) innerNodes(ctx context.Context, files []Finding, list lost.List) (map[string]bool, error) {
	leafSizes, unreadable := map[string]int{}, map[string]bool{}
	for _, f := range files {
		unreadable[f.Path] = f.Kind == Unreadable
		if block, _ := list.Get(f.CID); !block.Dropped {
			leafSizes[hashOf(f.CID)] = block.LeafSize
		}
	}
	if r.Drop || !r.Kubo && r.layout.Format != flatfs.FlatFS || len(leafSizes) == 0 {
		return nil, nil
	}
	var mu sync.Mutex
	inner, anyInner := map[string]bool{}, false
	walker := maintenance.Walker{
		Backend: r.backend, Workers: readers, Progress: r.Progress, Phase: "find parents",
		Unlisted: func(string, error) error { return nil },
	}
	err := walker.Each(ctx, func(ctx context.Context, path string, _ backend.EntryType) error {
		data, err := r.readNode(ctx, path, unreadable)
		// A damaged node is taken at its word, which can only add placeholders.
		lost.EachChild(data, func(c cid.Cid, child lost.Child) {
			if leafSize, isLost := leafSizes[hashOf(c)]; isLost {
				mu.Lock()
				defer mu.Unlock()
				inner[hashOf(c)] = inner[hashOf(c)] || !child.IsLeaf(leafSize)
				anyInner = anyInner || !child.IsLeaf(leafSize)
			}
		})
		return err
	})
	// One that nothing links to may be the child of another, which may come back without it.
	mayHaveParent := anyInner || r.Kubo && len(leafSizes)-len(inner) > 1
	for hash := range leafSizes {
		if isInner, linked := inner[hash]; !linked {
			inner[hash] = mayHaveParent
		} else if block, listed := list[hash]; listed && !isInner {
			block.Dropped = true
			list.Set(block)
		}
	}
	return inner, err
}

// readNode returns nothing for a file that cannot be a node.
func (r *repair) readNode(ctx context.Context, path string, unreadable map[string]bool) ([]byte, error) {
	if layout.Recognize(r.layout, path).Placement == layout.Stray {
		return nil, nil
	}
	data, err := r.backend.Read(ctx, path, lost.MaxNode)
	if unreadable[path] || errors.Is(err, backend.ErrNotFound) || errors.Is(err, flatfs.ErrTooLarge) {
		err = nil
	}
	return data, err
}
