package dag

import (
	"context"
	"fmt"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

const (
	// maxEntries limits an extraction, since a few blocks can describe more than any disk holds.
	maxEntries = 100_000_000
	// smallBlock is the size of a block that is cheaper to read again than to remember.
	smallBlock = 1 << 10
)

// checkEntryCount fails if a tree has over maxEntries. It reads a shared directory only once.
func checkEntryCount(ctx context.Context, store *flatfs.Store, root cid.Cid) error {
	type openDir struct {
		cid         cid.Cid
		totalBefore int64
	}
	var (
		open  []openDir
		total int64
		below = map[cid.Cid]int64{} // how many entries are below each block that is done
	)
	return links.Traversal[entry, node]{
		Workers: parallelism(store),
		NoLoad: func(item entry) bool {
			_, known := below[item.cid]
			return known || item.isEnd() || item.cid.Type() != cid.DagProtobuf
		},
		// A dag-pb node is in memory, so there is nothing to release.
		Load: func(ctx context.Context, item entry) (node, error) { return loadNode(ctx, store, item.cid) },
		Visit: func(item entry, n node, err error) ([]entry, error) {
			if item.isEnd() {
				last := open[len(open)-1]
				open, below[last.cid] = open[:len(open)-1], total-last.totalBefore
				return nil, nil
			}
			count, known := below[item.cid]
			switch total += 1 + count; {
			case total > maxEntries:
				return nil, fmt.Errorf("%s unfolds to more than %d files and folders; extract a part of it", root, maxEntries)
			case known:
			case n.isDir():
				open = append(open, openDir{item.cid, total})
				return append(n.entries, entry{}), nil
			case err != nil || n.blockSize > smallBlock: // the extraction reports the error
				below[item.cid] = 0
			}
			return nil, nil
		},
	}.Run(ctx, []entry{{cid: root}})
}
