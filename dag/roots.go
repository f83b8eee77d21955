package dag

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Root is a block that no other links to.
type Root struct {
	CID cid.Cid
	// Type is "file", "folder" or "symlink" for UnixFS, "damaged", or else the
	// name of the codec. A file of one chunk is "raw".
	Type string
	// Size is a file's length, the bytes that a folder says its tree takes, or
	// else the size of the block.
	Size int64
}

// RootsOptions configures [Roots].
type RootsOptions struct {
	// Problem, if set, is told of each block whose links cannot be read. Its
	// children then pass for roots.
	Problem func(err error)
	// Progress counts blocks read.
	Progress Progress
}

// Roots reads the whole store and lists the blocks that nothing links to, the
// largest first. Where a block's name has no codec, [Sniff] finds it.
func Roots(ctx context.Context, store *flatfs.Store, opts RootsOptions) ([]Root, error) {
	linkedTo, err := findLinked(ctx, store, opts)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	byHash := map[string]Root{}
	err = eachFile(ctx, store, func(file flatfs.BlockInfo) error {
		if linkedTo.hasHash(file.CID) {
			return nil
		}
		root, err := describe(ctx, store, file)
		if errors.Is(err, flatfs.ErrNotFound) { // deleted since it was listed
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if hash := string(file.CID.Hash()); !byHash[hash].CID.Defined() || root.CID.Type() > byHash[hash].CID.Type() {
			byHash[hash] = root // of two names, raw is the less telling
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(byHash), func(a, b Root) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), strings.Compare(a.CID.KeyString(), b.CID.KeyString()))
	}), nil
}

// findLinked collects every CID that a block of the store links to.
func findLinked(ctx context.Context, store *flatfs.Store, opts RootsOptions) (*blockSet, error) {
	var (
		mu       sync.Mutex
		linkedTo = newBlockSet()
		// The blocks that have links, by whether their names said so.
		named, guessed []cid.Cid
	)
	err := eachFile(ctx, store, func(file flatfs.BlockInfo) error {
		c, block := identify(ctx, store, file)
		opts.Progress.add(1)
		mu.Lock()
		defer mu.Unlock()
		if err := cmp.Or(block.err, linkedTo.addLinks(ctx, store, block.links)); err != nil && !IsDamage(err) {
			return err
		} else if err != nil && opts.Problem != nil && !errors.Is(err, flatfs.ErrNotFound) {
			opts.Problem(blockError(c, err))
		}
		switch {
		case len(block.links) > 0 && c == file.CID:
			named = append(named, c)
		case len(block.links) > 0:
			guessed = append(guessed, c)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A chunk of a file may look like a node. What it mentions must not be hidden.
	suspects := len(guessed)
	guessed = slices.DeleteFunc(guessed, func(c cid.Cid) bool { return linkedTo.hasHash(c) && !linkedTo.has(c) })
	if len(guessed) == suspects {
		return linkedTo, nil
	}
	parents := slices.Concat(named, guessed)
	linkedTo = newBlockSet()
	return linkedTo, parallel.Each(len(parents), parallelism(store), func(i int) error {
		block := readLinks(ctx, store, parents[i])
		mu.Lock()
		defer mu.Unlock()
		return cmp.Or(ctx.Err(), ignoreDamage(parents[i], cmp.Or(block.err, linkedTo.addLinks(ctx, store, block.links))))
	})
}

// addLinks adds links, and those that are written inside identity CIDs. It goes on
// past an identity CID that it cannot read, and returns the first such error.
func (s *blockSet) addLinks(ctx context.Context, blocks Getter, links []cid.Cid) (damage error) {
	for len(links) > 0 {
		var inner []cid.Cid
		for _, c := range links {
			if err := ctx.Err(); err != nil {
				return err
			}
			if s.add(c) && isIdentity(c) {
				block := readLinks(ctx, blocks, c)
				inner, damage = append(inner, block.links...), cmp.Or(damage, block.err)
			}
		}
		links = inner
	}
	return damage
}

func describe(ctx context.Context, store *flatfs.Store, file flatfs.BlockInfo) (Root, error) {
	c, block := identify(ctx, store, file)
	root := Root{CID: c, Type: display.Codec(c.Type()), Size: file.Size}
	switch {
	case errors.Is(block.err, flatfs.ErrCorrupt) || errors.Is(block.err, ErrMalformed):
		root.Type = "damaged"
		return root, nil
	case errors.Is(block.err, ErrUnknownCodec):
		return root, nil
	case block.err != nil || c.Type() != cid.DagProtobuf:
		return root, block.err
	}
	switch n := loadNode(ctx, store, c); {
	case n.err != nil && !unreadable(n.err):
		return root, n.err
	case n.err != nil:
		return root, nil //nolint:nilerr // dag-pb that is not UnixFS
	case n.isFolder():
		root.Type = "folder"
		for _, entry := range n.entries {
			root.Size += int64(min(entry.Size, uint64(math.MaxInt64-root.Size)))
		}
	case n.kind == kindSymlink:
		root.Type = "symlink"
	default:
		root.Type, root.Size = "file", n.size
	}
	return root, nil
}
