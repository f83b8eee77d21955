package dag

import (
	"context"
	"fmt"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

const (
	// maxEntries is there because a few blocks can describe more than any disk holds.
	maxEntries = 100_000_000
	// smallBlock is the size of a block that is cheaper to read again than to remember.
	smallBlock = 1 << 10
)

// checkEntryCount counts a tree's entries, reading each shared folder only once.
func checkEntryCount(ctx context.Context, store *flatfs.Store, root cid.Cid) error {
	type openFolder struct {
		cid    cid.Cid
		before int64
	}
	var (
		open  []openFolder
		total int64
		// counts has, by CID, how many entries are below a block that is done.
		counts sync.Map
	)
	within := func(c cid.Cid) (count int64, known bool) {
		value, _ := counts.Load(c)
		count, known = value.(int64)
		return count, known
	}
	unread := func(item entry) bool {
		_, known := within(item.cid)
		return known || item.ends() || item.cid.Type() != cid.DagProtobuf
	}
	return traversal[entry, node]{
		workers: parallelism(store),
		cheap:   unread,
		load: func(ctx context.Context, item entry) node {
			if unread(item) {
				return node{}
			}
			return loadNode(ctx, store, item.cid) // in memory, so nothing to close
		},
		visit: func(item entry, n node) ([]entry, error) {
			if item.ends() {
				last := open[len(open)-1]
				open = open[:len(open)-1]
				counts.Store(last.cid, total-last.before)
				return nil, nil
			}
			count, known := within(item.cid)
			switch total += 1 + count; {
			case total > maxEntries:
				return nil, fmt.Errorf("%s unfolds to more than %d files and folders; extract a part of it", root, maxEntries)
			case known:
			case n.isFolder():
				open = append(open, openFolder{item.cid, total})
				return append(n.steps(), entry{}), nil
			case n.err != nil || n.blockSize > smallBlock:
				counts.Store(item.cid, int64(0))
			}
			return nil, nil
		},
	}.run(ctx, []entry{{cid: root}})
}
