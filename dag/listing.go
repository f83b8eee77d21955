package dag

import (
	"iter"

	"github.com/caslfs/flatfs"
)

// groupSize is how much of a listing is in memory at once.
const groupSize = 1024

// inGroups hands a listing over in slices, which last for the call only.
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

func parallelism(store *flatfs.Store) int { return store.Backend().Traits().Parallelism }

// Progress is told of each bit of work done. It may be nil, and must be safe for
// concurrent use.
type Progress func(n int64)

func (p Progress) add(n int64) {
	if p != nil {
		p(n)
	}
}
