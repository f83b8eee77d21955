package dag

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs/hamt"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

// Resolve follows a path with forward slashes through UnixFS directories. It does
// not follow symbolic links. A name that is not there is [fs.ErrNotExist].
func Resolve(ctx context.Context, store *flatfs.Store, root cid.Cid, path string) (cid.Cid, error) {
	c, walked := root, root.String()
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		err := ctx.Err()
		if err != nil {
			return cid.Undef, err
		}
		walked += "/" + name
		if c, err = lookUp(ctx, store, c, name); err != nil {
			return cid.Undef, fmt.Errorf("%s: %w", walked, err)
		}
	}
	return c, nil
}

func lookUp(ctx context.Context, store *flatfs.Store, dir cid.Cid, name string) (cid.Cid, error) {
	n, err := loadNode(ctx, store, dir)
	defer n.close()
	switch {
	case err != nil:
		return cid.Undef, err
	case n.kind == kindShard:
		return lookUpInShard(ctx, shardSource{store: store}, dir, name)
	case n.kind == kindSymlink:
		return cid.Undef, fmt.Errorf("its parent is a symbolic link to %q", n.target())
	case n.kind != kindDir:
		return cid.Undef, errors.New("its parent is a file")
	}
	if i := slices.IndexFunc(n.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return n.entries[i].cid, nil
	}
	return cid.Undef, fs.ErrNotExist
}

func lookUpInShard(ctx context.Context, source shardSource, dir cid.Cid, name string) (cid.Cid, error) {
	root, err := source.Get(ctx, dir)
	if err != nil {
		return cid.Undef, err
	}
	shard, err := hamt.NewHamtFromDag(source, root)
	if err != nil {
		return cid.Undef, links.Wrap(dir, fmt.Errorf("%w: %w", ErrMalformed, err))
	}
	link, err := shard.Find(ctx, name)
	if err != nil {
		return cid.Undef, err
	}
	return link.Cid, nil
}

// shardSource is the one method of a DAGService that a search of a HAMT calls.
type shardSource struct {
	ipld.DAGService
	store *flatfs.Store
}

func (s shardSource) Get(ctx context.Context, c cid.Cid) (ipld.Node, error) {
	data, err := links.Get(ctx, s.store, c)
	if err != nil {
		return nil, links.Wrap(c, err)
	}
	shard, err := merkledag.DecodeProtobuf(data)
	if err != nil {
		return nil, links.Wrap(c, fmt.Errorf("%w: %w", ErrMalformed, err))
	}
	return shard, nil
}
