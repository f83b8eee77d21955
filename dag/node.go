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
	"github.com/caslfs/flatfs/internal/links"
)

// ErrNotUnixFS reports a block that is no file, directory or symbolic link.
var ErrNotUnixFS = errors.New("not a UnixFS file or folder")

type kind uint8

const (
	kindFile kind = iota
	kindDir
	kindShard // a sharded directory, or a part of one
	kindSymlink
)

// node is a decoded UnixFS block.
type node struct {
	kind kind
	// content is what a file has before its parts, or a link's target.
	content flatfs.Blob
	// size counts content and all parts.
	size  int64
	parts []part
	// entries are those of a directory or a shard.
	entries []entry
	mode    fs.FileMode
	modTime time.Time
	// blockSize is the size of the encoded block.
	blockSize int64
}

// part is a stretch of a file or, in a traversal, the mark that follows that stretch's own parts.
type part struct {
	cid   cid.Cid
	size  int64
	isEnd bool
	// writtenBefore is, in an end mark, how much had been written when the stretch began.
	writtenBefore int64
}

// entry is a link in a directory. The zero entry marks a directory's end in a traversal.
type entry struct {
	cid  cid.Cid
	name string
	// size is what the directory says that the entry's blocks take.
	size uint64
	// isShard says that the link has no name, and leads to more entries of the same directory.
	isShard bool
}

func (e entry) isEnd() bool { return !e.cid.Defined() }

func (n node) isDir() bool { return n.kind == kindDir || n.kind == kindShard }

// unreadable reports whether the fault is in the DAG, so that the rest of it is worth trying.
func unreadable(err error) bool { return links.IsDamage(err) || errors.Is(err, ErrNotUnixFS) }

func (n node) close() { closeBlob(n.content) }

func closeBlob(blob flatfs.Blob) {
	if blob != nil {
		_ = blob.Close()
	}
}

type memoryBlob struct{ *bytes.Reader }

func (memoryBlob) Close() error { return nil }

func inMemory(data []byte) flatfs.Blob { return memoryBlob{bytes.NewReader(data)} }

func openBlock(ctx context.Context, store *flatfs.Store, c cid.Cid) (flatfs.Blob, error) {
	if data, ok := links.Inlined(c); ok {
		return inMemory(data), nil
	}
	return store.Open(ctx, c)
}

// loadNode fails with a [*BlockError]. The caller closes the node.
func loadNode(ctx context.Context, store *flatfs.Store, c cid.Cid) (n node, err error) {
	switch c.Type() {
	case cid.Raw:
		if n.content, err = openBlock(ctx, store, c); err == nil {
			n.size, n.blockSize = n.content.Size(), n.content.Size()
		}
	case cid.DagProtobuf:
		var data []byte
		if data, err = links.Get(ctx, store, c); err == nil {
			n, err = decodeNode(data)
		}
	default:
		err = fmt.Errorf("%w: its codec is %s", ErrNotUnixFS, display.Codec(c.Type()))
	}
	if err != nil {
		return node{}, links.Wrap(c, err)
	}
	return n, nil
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
	n.blockSize = int64(len(data))
	switch inner.Type() {
	case unixfs.TFile, unixfs.TRaw:
		err = n.setParts(outer.Links(), inner.BlockSizes())
	case unixfs.TDirectory:
		err = n.setEntries(kindDir, outer.Links(), 0)
	case unixfs.THAMTShard:
		err = n.setEntries(kindShard, outer.Links(), len(strconv.FormatUint(inner.Fanout()-1, 16)))
	case unixfs.TSymlink:
		n.kind = kindSymlink
	default:
		err = fmt.Errorf("%w: its type is %v", ErrNotUnixFS, inner.Type())
	}
	return n, err
}

func (n *node) setParts(children []*ipld.Link, sizes []uint64) error {
	if len(children) != len(sizes) {
		return fmt.Errorf("%w: a file has %d links and %d sizes", ErrMalformed, len(children), len(sizes))
	}
	n.parts = make([]part, 0, len(children)+1) // with room for an end mark
	for i, link := range children {
		if sizes[i] > uint64(math.MaxInt64-n.size) {
			return fmt.Errorf("%w: a file is larger than 8 EiB", ErrMalformed)
		}
		n.size += int64(sizes[i])
		n.parts = append(n.parts, part{cid: link.Cid, size: int64(sizes[i])})
	}
	return nil
}

// setEntries cuts the digits of a shard's bucket number from the start of each name.
func (n *node) setEntries(k kind, children []*ipld.Link, digits int) error {
	n.kind, n.entries = k, make([]entry, len(children), len(children)+1) // with room for an end mark
	for i, link := range children {
		if len(link.Name) < digits {
			return fmt.Errorf("%w: the name %q in a shard has no bucket number", ErrMalformed, link.Name)
		}
		n.entries[i] = entry{link.Cid, link.Name[digits:], link.Size, k == kindShard && len(link.Name) == digits}
	}
	return nil
}

// target is where a symbolic link points.
func (n node) target() string {
	target, _ := io.ReadAll(n.content) // from memory
	return string(target)
}
