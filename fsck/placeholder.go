package fsck

import (
	"context"
	"errors"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/lost"
	"github.com/caslfs/flatfs/internal/maintenance"
)

const placeholderDetail = "a placeholder, which keeps `ipfs repo gc` from deleting the lost block's children"

var placeholder = block.Value{Data: []byte(lost.Placeholder)}

func isPlaceholder(ctx context.Context, b backend.Backend, path string, size int64) bool {
	if size != int64(len(lost.Placeholder)) {
		return false
	}
	content, _ := b.Read(ctx, path, size)
	return string(content) == lost.Placeholder
}

// findInnerNodes picks, by multihash, the lost blocks that need a placeholder: those
// that a dag-pb node links to as more than a leaf. MFS holds no other kind of node.
// Earlier losses count too, since a parent may be back and lead GC to one. A block
// that is shown to be a leaf is marked as dropped in the list.
func (r *repair) findInnerNodes(ctx context.Context, files []Finding, list lost.List) (map[string]bool, error) {
	leafSizes, unreadable := map[string]int{}, map[string]bool{}
	for _, f := range files {
		if f.Kind == Unreadable {
			unreadable[f.Path] = true
		}
		if entry, _ := list.Get(f.CID); !entry.Dropped {
			leafSizes[hashOf(f.CID)] = entry.LeafSize
		}
	}
	if r.Drop || !r.Kubo && r.layout.Format != flatfs.FlatFS || len(leafSizes) == 0 {
		return nil, nil
	}
	var mu sync.Mutex
	inner, anyInner, anyUnread := map[string]bool{}, false, len(unreadable) > 0
	err := maintenance.Walker{
		Backend: r.backend, Workers: readers, Progress: r.Progress, Phase: "find parents",
		OnDirError: func(dir string, _ error) error {
			anyUnread = anyUnread || maintenance.MayBeShard(dir, r.scan.layouts...)
			return nil
		},
	}.Walk(ctx, func(ctx context.Context, path string, _ backend.Entry) error {
		if unreadable[path] || layout.Recognize(r.layout, path).Placement == layout.Stray {
			return nil
		}
		data, err := r.backend.Read(ctx, path, lost.MaxNode)
		if errors.Is(err, backend.ErrNotFound) || errors.Is(err, backend.ErrTooLarge) {
			return nil
		}
		// A damaged node's links count too, which can only add placeholders.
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
	// A block that nothing links to may have a parent that could not be read, or that is
	// lost too. Otherwise it needs no placeholder: Kubo does not start without its MFS root.
	mayHaveParent := anyUnread || anyInner || r.Kubo && len(leafSizes)-len(inner) > 1
	for hash := range leafSizes {
		if isInner, linked := inner[hash]; !linked {
			inner[hash] = mayHaveParent
		} else if entry, listed := list[hash]; listed && !isInner {
			entry.Dropped = true
			list.Set(entry)
		}
	}
	return inner, err
}
