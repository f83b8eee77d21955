package dag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs/hamt"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
)

// Resolve follows a path with forward slashes through UnixFS folders. It does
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

func lookUp(ctx context.Context, store *flatfs.Store, folder cid.Cid, name string) (cid.Cid, error) {
	n := loadNode(ctx, store, folder)
	defer n.close()
	switch {
	case n.err != nil:
		return cid.Undef, n.err
	case n.kind == kindShard:
		return lookUpInShard(ctx, shardSource{store: store}, folder, name)
	case n.kind == kindSymlink:
		return cid.Undef, fmt.Errorf("its parent is a symbolic link to %q", n.target())
	case n.kind != kindFolder:
		return cid.Undef, errors.New("its parent is a file")
	}
	if i := slices.IndexFunc(n.entries, func(entry *ipld.Link) bool { return entry.Name == name }); i >= 0 {
		return n.entries[i].Cid, nil
	}
	return cid.Undef, fs.ErrNotExist
}

func lookUpInShard(ctx context.Context, source shardSource, folder cid.Cid, name string) (cid.Cid, error) {
	root, err := source.Get(ctx, folder)
	if err != nil {
		return cid.Undef, err
	}
	shard, err := hamt.NewHamtFromDag(source, root)
	if err != nil {
		return cid.Undef, blockError(folder, fmt.Errorf("%w: %w", ErrMalformed, err))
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
	data, err := getBlock(ctx, s.store, c)
	if err != nil {
		return nil, blockError(c, err)
	}
	shard, err := merkledag.DecodeProtobuf(data)
	if err != nil {
		return nil, blockError(c, fmt.Errorf("%w: %w", ErrMalformed, err))
	}
	return shard, nil
}

// Cat writes a UnixFS file, or a raw block of any size, to w. Each block is
// verified first: at one that is missing or damaged it stops with a [*BlockError].
func Cat(ctx context.Context, store *flatfs.Store, file cid.Cid, w io.Writer) error {
	n := loadNode(ctx, store, file)
	defer n.close()
	switch {
	case n.err != nil:
		return n.err
	case n.kind == kindSymlink:
		return fmt.Errorf("%s is a symbolic link to %q", file, n.target())
	case n.kind != kindFile:
		return fmt.Errorf("%s is a folder; name a file in it, or use `casl extract`", file)
	}
	return newContentReader(store).copyFile(ctx, n, w, func(offset, _ int64, err error) error {
		return fmt.Errorf("at byte %d of %d: %w", offset, n.size, err)
	})
}
