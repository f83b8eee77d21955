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
	"github.com/caslfs/flatfs/internal/links"
)

// Root is a block that no other links to.
type Root struct {
	CID cid.Cid
	// Type is "file", "folder" or "symlink" for UnixFS, "damaged", or else the
	// name of the codec. A file of one chunk is "raw".
	Type string
	// Size is a file's length, the bytes that a directory says its tree takes, or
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
// largest first. Where a block's name has no codec, it is guessed from the bytes.
func Roots(ctx context.Context, store *flatfs.Store, opts RootsOptions) ([]Root, error) {
	linkedTo, err := findLinked(ctx, store, opts)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	byHash := map[string]Root{}
	err = eachFile(ctx, store, func(file flatfs.BlockInfo) error {
		if linkedTo.HasHash(file.CID) {
			return nil
		}
		root, err := describe(ctx, store, file)
		if errors.Is(err, flatfs.ErrNotFound) { // deleted since it was listed
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if hash := string(file.CID.Hash()); !byHash[hash].CID.Defined() || root.CID.Type() > byHash[hash].CID.Type() {
			byHash[hash] = root // a name with a real codec wins over a raw one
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
func findLinked(ctx context.Context, store *flatfs.Store, opts RootsOptions) (*links.Set, error) {
	var (
		mu       sync.Mutex
		linkedTo = links.NewSet()
		// The blocks that have links, by whether their codecs are from their names.
		named, guessed []cid.Cid
	)
	err := eachFile(ctx, store, func(file flatfs.BlockInfo) error {
		c, children, readErr := identify(ctx, store, file)
		opts.Progress.add(1)
		children, err := links.WithInlined(ctx, children)
		if err = cmp.Or(readErr, err); links.IgnoreDamage(err) != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil && opts.Problem != nil && !errors.Is(err, flatfs.ErrNotFound) {
			opts.Problem(links.Wrap(c, err))
		}
		linkedTo.AddAll(children)
		switch {
		case len(children) > 0 && c == file.CID:
			named = append(named, c)
		case len(children) > 0:
			guessed = append(guessed, c)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A chunk of a file may look like a node. If a link gives a block another codec than
	// was guessed, the guess was wrong, and its supposed children may be roots after all.
	guesses := len(guessed)
	guessed = slices.DeleteFunc(guessed, func(c cid.Cid) bool { return linkedTo.HasHash(c) && !linkedTo.Has(c) })
	if len(guessed) == guesses {
		return linkedTo, nil
	}
	return childrenOf(ctx, store, slices.Concat(named, guessed))
}

// childrenOf collects what the parents link to, and passes over damaged blocks.
func childrenOf(ctx context.Context, store *flatfs.Store, parents []cid.Cid) (*links.Set, error) {
	var mu sync.Mutex
	all := links.NewSet()
	return all, each(ctx, store, parents, func(parent cid.Cid) error {
		children, readErr := links.Read(ctx, store, parent)
		children, err := links.WithInlined(ctx, children)
		mu.Lock()
		defer mu.Unlock()
		all.AddAll(children)
		return cmp.Or(links.IgnoreDamage(readErr), links.IgnoreDamage(err))
	})
}

// identify returns the likely CID of a listed block, and its links. A raw name does
// not show the codec in either layout, since it is what a put by multihash gives.
func identify(ctx context.Context, store *flatfs.Store, file flatfs.BlockInfo) (c cid.Cid, children []cid.Cid, err error) {
	if !isRaw(file.CID) || file.Size > links.MaxSniffed {
		children, err = links.Read(ctx, store, file.CID)
		return file.CID, children, err
	}
	data, err := store.Get(ctx, file.CID)
	if err != nil {
		return file.CID, nil, err
	}
	codec, children := links.Sniff(data)
	if codec == cid.DagProtobuf && len(children) == 0 {
		if _, err := decodeNode(data); err != nil { // a few bytes of text can be valid dag-pb
			codec = cid.Raw
		}
	}
	return cid.NewCidV1(codec, file.CID.Hash()), children, nil
}

func describe(ctx context.Context, store *flatfs.Store, file flatfs.BlockInfo) (Root, error) {
	c, _, err := identify(ctx, store, file)
	root := Root{CID: c, Type: display.Codec(c.Type()), Size: file.Size}
	switch {
	case errors.Is(err, flatfs.ErrCorrupt) || errors.Is(err, ErrMalformed):
		root.Type = "damaged"
		return root, nil
	case errors.Is(err, ErrUnknownCodec):
		return root, nil
	case err != nil || c.Type() != cid.DagProtobuf:
		return root, err
	}
	switch n, err := loadNode(ctx, store, c); {
	case unreadable(err): // dag-pb that is not UnixFS
	case err != nil:
		return root, err
	case n.isDir():
		root.Type = "folder"
		for _, entry := range n.entries {
			root.Size += int64(min(entry.size, uint64(math.MaxInt64-root.Size)))
		}
	case n.kind == kindSymlink:
		root.Type = "symlink"
	default:
		root.Type, root.Size = "file", n.size
	}
	return root, nil
}
