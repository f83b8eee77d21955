package dag

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

// ErrEmptyRoot reports a root that leads to no block of the store, such as the
// placeholder bafkqaaa that some CARs have where the real root should be.
var ErrEmptyRoot = errors.New("this root holds its own data and keeps no block of the store")

// checkRoot fails unless a root is a stored block, or an identity CID that links to one.
// It reads no block, since any number of roots may link to one that is large.
func checkRoot(ctx context.Context, store *flatfs.Store, root cid.Cid) error {
	reached, damage := links.WithInlined(ctx, []cid.Cid{root})
	for _, c := range reached {
		if links.IsIdentity(c) {
			continue
		}
		_, err := store.Stat(ctx, c)
		if absentLeaf := errors.Is(err, flatfs.ErrNotFound) && links.IsLeaf(c.Type()); c == root || !absentLeaf {
			return links.Wrap(c, err)
		}
	}
	return links.Wrap(root, cmp.Or(damage, ErrEmptyRoot))
}

// replacePlaceholders sets the roots of a CAR whose header has one that keeps
// nothing. The blocks that nothing in the CAR links to take its place. If there
// are none, the root is a small file that is stored in its CID, and it stays.
func (im *Imported) replacePlaceholders(ctx context.Context, store *flatfs.Store, blocks []cid.Cid) error {
	var useful, empty []cid.Cid
	for _, root := range im.Roots {
		err := checkRoot(ctx, store, root)
		if errors.Is(err, ErrEmptyRoot) {
			empty = append(empty, root)
		} else if useful = append(useful, root); links.IgnoreDamage(err) != nil {
			return err
		}
	}
	if len(empty) == 0 {
		return nil
	}
	listed := links.NewSet()
	parents := slices.DeleteFunc(slices.Concat(useful, blocks), func(c cid.Cid) bool { return !links.CanDecode(c.Type()) || !listed.Add(c) })
	covered, err := childrenOf(ctx, store, parents)
	if err != nil {
		return err
	}
	covered.AddAll(useful)
	tops := slices.DeleteFunc(blocks, func(c cid.Cid) bool { return links.IsIdentity(c) || !covered.Add(c) })
	if len(tops) > 0 {
		im.Roots, im.Placeholders = slices.Concat(useful, tops), empty
	}
	return nil
}
