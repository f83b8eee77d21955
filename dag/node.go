package dag

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"
	"time"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/display"
)

// ErrNotUnixFS reports a block that is no file, folder or symbolic link.
var ErrNotUnixFS = errors.New("not a UnixFS file or folder")

type kind uint8

const (
	kindFile kind = iota
	kindFolder
	kindShard // a sharded folder, or a part of one
	kindSymlink
)

// node is a UnixFS block, or the reason that there is none.
type node struct {
	err  error
	kind kind
	// content is what a file has before its parts, or a link's target.
	content flatfs.Blob
	// size counts content and all parts.
	size  int64
	parts []part
	// entries are a folder's. A shard's own shards are among them, with no name.
	entries []*ipld.Link
	mode    fs.FileMode
	modTime time.Time
	// blockSize is how much was read for it.
	blockSize int64
	// gap is why none of a file's bytes can be read, where that is known.
	gap error
}

// part is a stretch of a file.
type part struct {
	cid  cid.Cid
	size int64
}

func (n node) close() {
	if n.content != nil {
		_ = n.content.Close()
	}
}

type memoryBlob struct{ *bytes.Reader }

func (memoryBlob) Close() error { return nil }

func inMemory(data []byte) flatfs.Blob { return memoryBlob{bytes.NewReader(data)} }

func openBlock(ctx context.Context, store *flatfs.Store, c cid.Cid) (flatfs.Blob, error) {
	if data, ok := inlined(c); ok {
		return inMemory(data), nil
	}
	return store.Open(ctx, c)
}

func getBlock(ctx context.Context, blocks Getter, c cid.Cid) ([]byte, error) {
	if data, ok := inlined(c); ok {
		return data, checkNesting(c.Type(), data)
	}
	return blocks.Get(ctx, c)
}

// loadNode's errors are a [*BlockError]. The caller closes the node.
func loadNode(ctx context.Context, store *flatfs.Store, c cid.Cid) (n node) {
	var err error
	switch c.Type() {
	case cid.Raw:
		if n.content, err = openBlock(ctx, store, c); err == nil {
			n.size, n.blockSize = n.content.Size(), n.content.Size()
		}
	case cid.DagProtobuf:
		var data []byte
		if data, err = getBlock(ctx, store, c); err == nil {
			n, err = decodeNode(data)
			n.blockSize = int64(len(data))
		}
	default:
		err = fmt.Errorf("%w: its codec is %s", ErrNotUnixFS, display.Codec(c.Type()))
	}
	if err != nil {
		return node{err: blockError(c, err)}
	}
	return n
}

func isUnixFS(data []byte) bool {
	_, err := decodeNode(data)
	return err == nil
}

func decodeNode(data []byte) (n node, err error) {
	outer, err := merkledag.DecodeProtobuf(data)
	if err != nil {
		return n, fmt.Errorf("%w: not valid dag-pb: %s", ErrMalformed, err.Error())
	}
	inner, err := unixfs.FSNodeFromBytes(outer.Data())
	if err != nil {
		return n, fmt.Errorf("%w: it is dag-pb with other data", ErrNotUnixFS)
	}
	n = node{mode: inner.Mode().Perm(), modTime: inner.ModTime(), content: inMemory(inner.Data()), size: int64(len(inner.Data()))}
	switch inner.Type() {
	case unixfs.TFile, unixfs.TRaw:
		err = n.setParts(outer.Links(), inner.BlockSizes())
	case unixfs.TDirectory:
		n.kind, n.entries = kindFolder, outer.Links()
	case unixfs.THAMTShard:
		err = n.setShard(outer.Links(), inner.Fanout())
	case unixfs.TSymlink:
		n.kind = kindSymlink
	default:
		err = fmt.Errorf("%w: its type is %v", ErrNotUnixFS, inner.Type())
	}
	return n, err
}

func (n *node) setParts(links []*ipld.Link, sizes []uint64) error {
	if len(links) != len(sizes) {
		return fmt.Errorf("%w: a file has %d links and %d sizes", ErrMalformed, len(links), len(sizes))
	}
	for i, link := range links {
		if sizes[i] > uint64(math.MaxInt64-n.size) {
			return fmt.Errorf("%w: a file is larger than 8 EiB", ErrMalformed)
		}
		n.size += int64(sizes[i])
		n.parts = append(n.parts, part{link.Cid, int64(sizes[i])})
	}
	return nil
}

// setShard takes each link's bucket number off its name.
func (n *node) setShard(links []*ipld.Link, fanout uint64) error {
	n.kind, n.entries = kindShard, links
	digits := len(strconv.FormatUint(fanout-1, 16))
	for _, link := range links {
		if len(link.Name) < digits {
			return fmt.Errorf("%w: the name %q in a shard has no bucket number", ErrMalformed, link.Name)
		}
		link.Name = link.Name[digits:]
	}
	return nil
}

// target is where a symbolic link points.
func (n node) target() string {
	target, _ := io.ReadAll(n.content) // from memory
	return string(target)
}
