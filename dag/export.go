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
	seen := newBlockSet()
	err = traversal[cid.Cid, exported]{
		workers: parallelism(store),
		skip:    seen.has,
		release: exported.close,
		load: func(ctx context.Context, c cid.Cid) (block exported) {
			if linkless(c.Type()) {
				return openExported(ctx, store, c)
			}
			data, err := getBlock(ctx, store, c)
			if block.err = err; err == nil {
				block.content = inMemory(data)
				block.links, block.err = Links(c.Type(), data)
			}
			return block
		},
		visit: func(c cid.Cid, block exported) ([]cid.Cid, error) {
			seen.add(c)
			return block.links, out.write(c, block)
		},
	}.run(ctx, roots)
	if err != nil {
		return err
	}
	return out.Flush()
}

// ExportAll writes a CARv1 of every block, with no roots, under the CIDs that
// [flatfs.Store.All] lists. It fails with a [*BlockError] at a damaged one.
func ExportAll(ctx context.Context, store *flatfs.Store, w io.Writer) error {
	out, err := newCARWriter(w, []cid.Cid{})
	if err != nil {
		return err
	}
	blocks := traversal[cid.Cid, exported]{
		workers: parallelism(store),
		release: exported.close,
		load:    func(ctx context.Context, c cid.Cid) exported { return openExported(ctx, store, c) },
		visit: func(c cid.Cid, block exported) ([]cid.Cid, error) {
			if errors.Is(block.err, flatfs.ErrNotFound) { // deleted since it was listed
				return nil, nil
			}
			return nil, out.write(c, block)
		},
	}
	if err := inGroups(store.All(ctx), func(group []cid.Cid) error { return blocks.run(ctx, group) }); err != nil {
		return err
	}
	return out.Flush()
}

type exported struct {
	linked
	content flatfs.Blob
}

func openExported(ctx context.Context, store *flatfs.Store, c cid.Cid) (block exported) {
	block.content, block.err = openBlock(ctx, store, c)
	return block
}

func (e exported) close() {
	if e.content != nil {
		_ = e.content.Close()
	}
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

func (w carWriter) write(c cid.Cid, block exported) error {
	if block.err != nil {
		return blockError(c, block.err)
	}
	if _, ok := inlined(c); ok {
		return nil
	}
	length := uint64(c.ByteLen()) + uint64(block.content.Size())
	_, _ = w.Write(append(binary.AppendUvarint(w.AvailableBuffer(), length), c.KeyString()...)) // the error is repeated
	_, err := io.Copy(w.Writer, block.content)
	return err
}
