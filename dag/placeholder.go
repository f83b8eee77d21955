package dag

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/parallel"
)

// ErrEmptyRoot reports a root that leads to no block of the store, such as the
// placeholder bafkqaaa that some CARs have where the real root should be.
var ErrEmptyRoot = errors.New("this root holds its own data and keeps no block of the store")

// checkRoot fails unless a root keeps some block. Only an identity CID can be
// there without doing so.
func checkRoot(ctx context.Context, store *flatfs.Store, root cid.Cid) error {
	if _, ok := inlined(root); !ok {
		_, err := store.Stat(ctx, root)
		return blockError(root, err)
	}
	errKeeps := errors.New("it keeps a block")
	err := Walk(ctx, store, []cid.Cid{root}, 1, func(c cid.Cid, err error) error {
		if err != nil {
			return err
		}
		if _, err = store.Stat(ctx, c); errors.Is(err, flatfs.ErrNotFound) {
			return nil
		}
		return cmp.Or(blockError(c, err), errKeeps)
	})
	if errors.Is(err, errKeeps) {
		return nil
	}
	return cmp.Or(err, blockError(root, ErrEmptyRoot))
}

func isInlined(c cid.Cid) bool {
	_, ok := inlined(c)
	return ok
}

// replacePlaceholders sets the roots of a CAR whose header has one that keeps
// nothing. The blocks that nothing in the CAR links to take its place. If there
// are none, it was a small file and no placeholder.
func (im *Imported) replacePlaceholders(ctx context.Context, store *flatfs.Store, blocks []cid.Cid) error {
	var useful, empty []cid.Cid
	for _, root := range im.Roots {
		err := checkRoot(ctx, store, root)
		if errors.Is(err, ErrEmptyRoot) {
			empty = append(empty, root)
		} else if useful = append(useful, root); ignoreDamage(root, err) != nil {
			return err
		}
	}
	if len(empty) == 0 {
		return nil
	}
	covered := newBlockSet()
	for group := range slices.Chunk(slices.Concat(useful, blocks), groupSize) {
		found := make([]linked, len(group))
		err := parallel.Each(len(group), parallelism(store), func(i int) error {
			found[i] = readLinks(ctx, store, group[i])
			return cmp.Or(ctx.Err(), ignoreDamage(group[i], found[i].err))
		})
		if err != nil {
			return err
		}
		for _, block := range found {
			covered.addLinks(block.links)
		}
	}
	for _, root := range useful {
		covered.add(root)
	}
	tops := slices.DeleteFunc(blocks, func(c cid.Cid) bool { return isInlined(c) || !covered.add(c) })
	if len(tops) > 0 {
		im.Roots, im.Placeholders = append(useful, tops...), empty
	}
	return nil
}
