package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	chunk "github.com/ipfs/boxo/chunker"
	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/boxo/ipld/unixfs/hamt"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	pool "github.com/libp2p/go-buffer-pool"
	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs"
)

// Kubo's defaults. Any other value gives other CIDs.
const (
	maxFileLinks = 174
	// shardAbove is the most bytes of names and CIDs in a plain directory.
	shardAbove  = 256 << 10
	shardFanout = 256
)

// minRabinAverage makes the smallest chunk 16 bytes, which is the size of the rolling
// window. With a smaller average, Boxo never cuts.
const minRabinAverage = 48

// CheckChunker fails unless name is a valid [AddOptions.Chunker].
func CheckChunker(name string) error {
	_, err := chunk.FromString(strings.NewReader(""), name)
	if average, numberErr := strconv.Atoi(strings.TrimPrefix(name, "rabin-")); err == nil && numberErr == nil && average < minRabinAverage {
		err = fmt.Errorf("the average size must be at least %d", minRabinAverage)
	}
	if err != nil {
		return fmt.Errorf("chunker %.40q: %w; want size-BYTES, buzhash, rabin, rabin-AVG or rabin-MIN-AVG-MAX", name, err)
	}
	return nil
}

// builder stores UnixFS nodes. It is safe for concurrent use.
type builder struct {
	*writer
	chunker  string
	progress Progress
}

// stored is a node that a parent can link to.
type stored struct {
	ipld.Link
	fileSize uint64
}

func (b *builder) block(ctx context.Context, codec uint64, data []byte) (link ipld.Link, err error) {
	link.Size = uint64(len(data))
	err = b.put(int64(len(data)), func(batch *flatfs.Batch) error {
		link.Cid, err = batch.Put(ctx, data, flatfs.WithCodec(codec))
		return err
	})
	return link, err
}

func (b *builder) node(ctx context.Context, data []byte, children []stored) (ipld.Link, error) {
	node := merkledag.NodeWithData(data)
	var below uint64
	for _, child := range children {
		if err := node.AddRawLink(child.Name, &child.Link); err != nil {
			return ipld.Link{}, err
		}
		below += child.Size
	}
	encoded, err := node.Marshal()
	if err != nil {
		return ipld.Link{}, err
	}
	link, err := b.block(ctx, cid.DagProtobuf, encoded)
	link.Size += below
	return link, err
}

// file stores a balanced tree over raw leaves. Boxo's importer builds the same
// tree, but hashes on one goroutine, and the store would hash it all again.
func (b *builder) file(ctx context.Context, r io.Reader) (ipld.Link, error) {
	chunks, err := chunk.FromString(strictReader{r}, b.chunker)
	if err != nil {
		return ipld.Link{}, err
	}
	var tree fileTree
	for more := true; more; {
		var leaves []*stored
		if leaves, more, err = b.leaves(ctx, chunks); err != nil {
			return ipld.Link{}, err
		}
		for _, leaf := range leaves {
			if err := tree.add(ctx, b, 0, *leaf); err != nil {
				return ipld.Link{}, err
			}
		}
	}
	return tree.root(ctx, b)
}

// strictReader keeps a source that is cut short from passing for a short last chunk.
type strictReader struct{ io.Reader }

func (s strictReader) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New(err.Error())
	}
	return n, err
}

// leaves stores the next group of chunks, hashing some while it reads others.
func (b *builder) leaves(ctx context.Context, chunks chunk.Splitter) (leaves []*stored, more bool, err error) {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(hashers())
	for len(leaves) < groupSize && running.Err() == nil {
		var data []byte
		if data, err = chunks.NextBytes(); err != nil {
			break
		}
		leaf := &stored{fileSize: uint64(len(data))}
		store := func() (err error) {
			defer pool.Put(data) // the chunker took it from this pool
			b.progress.add(int64(len(data)))
			leaf.Link, err = b.block(ctx, cid.Raw, data)
			return err
		}
		if leaves = append(leaves, leaf); len(leaves) > 1 {
			group.Go(store)
		} else if err = store(); err != nil { // most files have one chunk, and need no goroutine
			break
		}
	}
	if more = err == nil; errors.Is(err, io.EOF) {
		err = nil
	}
	return leaves, more, cmp.Or(group.Wait(), err, ctx.Err())
}

// fileTree holds the nodes that have no parent yet, by height.
type fileTree [][]stored

func (t *fileTree) add(ctx context.Context, b *builder, height int, node stored) error {
	if height == len(*t) {
		*t = append(*t, nil)
	}
	if len((*t)[height]) == maxFileLinks {
		if err := t.join(ctx, b, height); err != nil {
			return err
		}
	}
	(*t)[height] = append((*t)[height], node)
	return nil
}

// join gives the nodes of one height their parent.
func (t *fileTree) join(ctx context.Context, b *builder, height int) error {
	children := (*t)[height]
	file := unixfs.NewFSNode(unixfs.TFile)
	for _, child := range children {
		file.AddBlockSize(child.fileSize)
	}
	data, err := file.GetBytes()
	if err != nil {
		return err
	}
	link, err := b.node(ctx, data, children)
	if err != nil {
		return err
	}
	(*t)[height] = children[:0]
	return t.add(ctx, b, height+1, stored{link, file.FileSize()})
}

func (t *fileTree) root(ctx context.Context, b *builder) (ipld.Link, error) {
	if len(*t) == 0 {
		return b.block(ctx, cid.Raw, nil)
	}
	for height := 0; ; height++ {
		if nodes := (*t)[height]; height == len(*t)-1 && len(nodes) == 1 {
			return nodes[0].Link, nil
		}
		if err := t.join(ctx, b, height); err != nil {
			return ipld.Link{}, err
		}
	}
}

func (b *builder) symlink(ctx context.Context, path string) (ipld.Link, error) {
	target, err := os.Readlink(path)
	if err != nil {
		return ipld.Link{}, err
	}
	data, err := unixfs.SymlinkData(target)
	if err != nil {
		return ipld.Link{}, err
	}
	return b.node(ctx, data, nil)
}

func (b *builder) dir(ctx context.Context, entries []stored) (ipld.Link, error) {
	size := 0
	for _, entry := range entries {
		size += len(entry.Name) + entry.Cid.ByteLen()
	}
	if size <= shardAbove {
		return b.node(ctx, unixfs.FolderPBData(), entries)
	}
	shard, err := hamt.NewShard(shardSink{ctx: ctx, builder: b}, shardFanout)
	if err != nil {
		return ipld.Link{}, err
	}
	shard.SetCidBuilder(merkledag.V1CidPrefix())
	for _, entry := range entries {
		if err := shard.SetLink(ctx, entry.Name, &entry.Link); err != nil {
			return ipld.Link{}, fmt.Errorf("%q: %w", entry.Name, err)
		}
	}
	link, err := shard.Link()
	if err != nil {
		return ipld.Link{}, err
	}
	return *link, nil
}

// shardSink is the one method of a DAGService that building a new HAMT calls.
type shardSink struct {
	ipld.DAGService
	ctx     context.Context // the HAMT passes none of ours
	builder *builder
}

func (s shardSink) Add(_ context.Context, node ipld.Node) error {
	_, err := s.builder.block(s.ctx, cid.DagProtobuf, node.RawData())
	return err
}
