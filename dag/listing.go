package dag

import (
	"context"
	"iter"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/parallel"
)

// groupSize is how much of a listing is in memory at once.
const groupSize = 1024

// inGroups passes a listing to use in slices, each valid only during the call.
func inGroups[T any](listing iter.Seq2[T, error], use func([]T) error) error {
	group := make([]T, 0, groupSize)
	for item, err := range listing {
		if err != nil {
			return err
		}
		if group = append(group, item); len(group) == groupSize {
			if err := use(group); err != nil {
				return err
			}
			group = group[:0]
		}
	}
	return use(group)
}

// eachFile calls use concurrently on every file of the store.
func eachFile(ctx context.Context, store *flatfs.Store, use func(flatfs.BlockInfo) error) error {
	return inGroups(store.Files(ctx), func(files []flatfs.BlockInfo) error { return each(ctx, store, files, use) })
}

// each calls use on the items, as many at once as suits the store, until one fails or ctx ends.
func each[T any](ctx context.Context, store *flatfs.Store, items []T, use func(T) error) error {
	return parallel.Each(len(items), parallelism(store), func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return use(items[i])
	})
}

func parallelism(store *flatfs.Store) int { return store.Backend().Traits().Workers() }

// Progress is told of each bit of work done. It may be nil, and must be safe for
// concurrent use.
type Progress func(n int64)

func (p Progress) add(n int64) {
	if p != nil {
		p(n)
	}
}
