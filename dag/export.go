package dag

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-cid"
	car "github.com/ipld/go-car/v2"
	"github.com/ipld/go-car/v2/storage"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

// Export writes a CARv1 of all that the roots reach, depth first and each block
// once. It fails with a [*BlockError] unless it can write all of it.
func Export(ctx context.Context, store *flatfs.Store, roots []cid.Cid, w io.Writer) error {
	if len(roots) == 0 {
		return ErrNoRoots
	}
	out, err := newCARWriter(w, roots)
	if err != nil {
		return err
	}
	seen := links.NewSet()
	err = links.Traversal[cid.Cid, exported]{
		Workers: parallelism(store),
		Skip:    seen.Has,
		Load:    func(ctx context.Context, c cid.Cid) (exported, error) { return loadExported(ctx, store, c) },
		Visit: func(c cid.Cid, block exported, err error) ([]cid.Cid, error) {
			if seen.Add(c); err != nil {
				return nil, links.Wrap(c, err)
			}
			return block.children, out.write(c, block.content)
		},
		Release: func(block exported) { closeBlob(block.content) },
	}.Run(ctx, roots)
	if err != nil {
		return err
	}
	return out.Flush()
}

type exported struct {
	content  flatfs.Blob
	children []cid.Cid
}

// loadExported streams a leaf, which may be of any size, and reads any other block into memory.
func loadExported(ctx context.Context, store *flatfs.Store, c cid.Cid) (block exported, err error) {
	if links.IsLeaf(c.Type()) {
		block.content, err = openBlock(ctx, store, c)
		return block, err
	}
	data, err := links.Get(ctx, store, c)
	if err == nil {
		block.content = inMemory(data)
		block.children, err = links.Decode(c.Type(), data)
	}
	return block, err
}

// ExportAll writes a CARv1 of every block, with no roots, under the CIDs that
// [flatfs.Store.All] lists. It fails with a [*BlockError] at a damaged one.
func ExportAll(ctx context.Context, store *flatfs.Store, w io.Writer) error {
	out, err := newCARWriter(w, []cid.Cid{})
	if err != nil {
		return err
	}
	blocks := links.Traversal[cid.Cid, flatfs.Blob]{
		Workers: parallelism(store),
		Load:    func(ctx context.Context, c cid.Cid) (flatfs.Blob, error) { return openBlock(ctx, store, c) },
		Visit: func(c cid.Cid, content flatfs.Blob, err error) ([]cid.Cid, error) {
			if errors.Is(err, flatfs.ErrNotFound) { // deleted since it was listed
				return nil, nil
			} else if err != nil {
				return nil, links.Wrap(c, err)
			}
			return nil, out.write(c, content)
		},
		Release: closeBlob,
	}
	if err := inGroups(store.All(ctx), func(group []cid.Cid) error { return blocks.Run(ctx, group) }); err != nil {
		return err
	}
	return out.Flush()
}

// carWriter leaves the header to go-car, but frames the blocks itself: go-car
// wants each one in memory, and keeps an index of them all.
type carWriter struct{ *bufio.Writer }

func newCARWriter(w io.Writer, roots []cid.Cid) (carWriter, error) {
	size := uint64(32)
	for _, root := range roots {
		size += uint64(root.ByteLen()) + 6 // with its tag and length
	}
	if size > car.DefaultMaxAllowedHeaderSize {
		return carWriter{}, fmt.Errorf("%d roots make a header of over %d MiB, which readers refuse", len(roots), car.DefaultMaxAllowedHeaderSize>>20)
	}
	out := carWriter{bufio.NewWriterSize(w, 128<<10)}
	_, err := storage.NewWritable(out, roots, car.WriteAsCarV1(true))
	return out, err
}

func (w carWriter) write(c cid.Cid, content flatfs.Blob) error {
	if links.IsIdentity(c) {
		return nil
	}
	length := uint64(c.ByteLen()) + uint64(content.Size())
	_, _ = w.Write(append(binary.AppendUvarint(w.AvailableBuffer(), length), c.KeyString()...)) // the next write or flush returns any error
	_, err := io.Copy(w.Writer, content)
	return err
}
