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

var errKeeps = errors.New("it keeps a block")

// statOnly ends a walk at the first stored block without reading it, since any
// number of roots may link to one that is large.
type statOnly struct{ store *flatfs.Store }

func (s statOnly) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	_, err := s.store.Stat(ctx, c)
	return nil, cmp.Or(err, errKeeps)
}

// checkRoot fails unless a root keeps some block. Only an identity CID can be
// there without doing so.
func checkRoot(ctx context.Context, store *flatfs.Store, root cid.Cid) error {
	if _, ok := inlined(root); !ok {
		_, err := store.Stat(ctx, root)
		return blockError(root, err)
	}
	err := Walk(ctx, statOnly{store}, []cid.Cid{root}, 1, func(c cid.Cid, err error) error {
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
	covered, listed := newBlockSet(), newBlockSet()
	parents := slices.DeleteFunc(slices.Concat(useful, blocks), func(c cid.Cid) bool { return decoders[c.Type()] == nil || !listed.add(c) })
	for group := range slices.Chunk(parents, groupSize) {
		found := make([]linked, len(group))
		err := parallel.Each(len(group), parallelism(store), func(i int) error {
			found[i] = readLinks(ctx, store, group[i])
			return cmp.Or(ctx.Err(), ignoreDamage(group[i], found[i].err))
		})
		if err != nil {
			return err
		}
		for _, block := range found {
			if err := covered.addLinks(ctx, store, block.links); err != nil && !IsDamage(err) {
				return err
			}
		}
	}
	for _, root := range useful {
		covered.add(root)
	}
	tops := slices.DeleteFunc(blocks, func(c cid.Cid) bool { return isIdentity(c) || !covered.add(c) })
	if len(tops) > 0 {
		im.Roots, im.Placeholders = slices.Concat(useful, tops), empty
	}
	return nil
}
