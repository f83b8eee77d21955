package dag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

// Cat writes a UnixFS file, or a raw block of any size, to w. Each block is
// verified first: at one that is missing or damaged it stops with a [*BlockError].
func Cat(ctx context.Context, store *flatfs.Store, file cid.Cid, w io.Writer) error {
	n, err := loadNode(ctx, store, file)
	defer n.close()
	switch {
	case err != nil:
		return err
	case n.kind == kindSymlink:
		return fmt.Errorf("%s is a symbolic link to %q", file, n.target())
	case n.kind != kindFile:
		return fmt.Errorf("%s is a folder; name a file in it, or use `casl extract`", file)
	}
	return newContentReader(store).copyFile(ctx, n, w, func(offset, _ int64, err error) error {
		return fmt.Errorf("at byte %d of %d: %w", offset, n.size, err)
	})
}

// A DAG may link to one block any number of times, so a few blocks can ask for endless
// reading. The bytes that are read again are therefore limited by a budget, which
// grows with the output.
const (
	initialBudget = 4 << 20
	// budgetPerByte is above the 47 bytes of links that [Add] writes for a chunk of one byte.
	budgetPerByte = 64
	// budgetPerEntry covers a root block of 1,024 links, for a file of which nothing can be written.
	budgetPerEntry = 64 << 10
)

var errRepetitive = errors.New("the DAG has the same blocks read over and over, with next to nothing to write")

// contentReader reads the files of one [Cat] or [Extract] in a time that is
// bounded by the blocks in the store and by what is written.
type contentReader struct {
	store *flatfs.Store
	// damaged has, by CID, the error of each block that is there but cannot be used.
	damaged sync.Map
	// empty has the parts of files that yielded no bytes, and need not be read again.
	empty map[cid.Cid]emptyPart
	// costly has the blocks that were larger than the budget that their output added.
	// Only reading those again is charged to the budget.
	costly *links.Set
	budget int64
}

type emptyPart struct {
	size int64
	// cause is why the bytes are missing, unless size is 0.
	cause error
}

func newContentReader(store *flatfs.Store) *contentReader {
	return &contentReader{store: store, empty: map[cid.Cid]emptyPart{}, costly: links.NewSet(), budget: initialBudget}
}

// load is [loadNode] that reads a damaged block only once. It is safe for concurrent use.
func (r *contentReader) load(ctx context.Context, c cid.Cid) (node, error) {
	if err, known := r.damaged.Load(c); known {
		return node{}, err.(error)
	}
	n, err := loadNode(ctx, r.store, c)
	if unreadable(err) && !errors.Is(err, flatfs.ErrNotFound) { // absence is cheap to learn again
		r.damaged.Store(c, err)
	}
	return n, err
}

// charge accounts for a block that was read, and for the budget that its output adds.
func (r *contentReader) charge(c cid.Cid, n node, added int64) error {
	if r.budget += added; n.blockSize > added && !r.costly.Add(c) {
		r.budget -= n.blockSize
	}
	if r.budget < 0 {
		return errRepetitive
	}
	return nil
}

// copyFile writes a file's bytes, and calls gap for each stretch that it cannot read.
func (r *contentReader) copyFile(ctx context.Context, file node, w io.Writer, gap func(offset, size int64, err error) error) error {
	c := &fileCopy{contentReader: r, w: w, gap: gap}
	written, err := c.write(file)
	if r.budget += written * budgetPerByte; err != nil || len(file.parts) == 0 {
		return err
	}
	return links.Traversal[part, node]{
		Workers: parallelism(r.store),
		NoLoad: func(step part) bool {
			_, isEmpty := r.empty[step.cid]
			return isEmpty || step.isEnd
		},
		Load:    func(ctx context.Context, step part) (node, error) { return r.load(ctx, step.cid) },
		Visit:   c.visit,
		Release: node.close,
	}.Run(ctx, file.parts)
}

// fileCopy is the progress through one file.
type fileCopy struct {
	*contentReader
	w               io.Writer
	gap             func(offset, size int64, err error) error
	offset, written int64
	lastGap         error
}

func (c *fileCopy) visit(step part, n node, err error) ([]part, error) {
	if step.isEnd {
		if c.written == step.writtenBefore {
			c.empty[step.cid] = emptyPart{step.size, c.lastGap}
		}
		return nil, nil
	}
	empty, isEmpty := c.empty[step.cid]
	if isEmpty {
		n, err = node{kind: kindFile, size: empty.size}, nil
	}
	switch {
	case err != nil:
		return nil, c.skip(step, n, err)
	case n.kind != kindFile || n.size != step.size:
		return nil, c.skip(step, n, links.Wrap(step.cid, fmt.Errorf("%w: its parent says that it is %d bytes of a file", ErrMalformed, step.size)))
	case isEmpty && n.size > 0:
		return nil, c.skip(step, n, empty.cause)
	case isEmpty:
		return nil, nil
	}
	written, err := c.write(n)
	if err != nil {
		return nil, err
	}
	if written == 0 { // the end mark finds out whether its parts are empty too
		n.parts = append(n.parts, part{cid: step.cid, size: step.size, isEnd: true, writtenBefore: c.written})
	}
	return n.parts, c.charge(step.cid, n, written*budgetPerByte)
}

func (c *fileCopy) write(n node) (int64, error) {
	written, err := io.Copy(c.w, n.content)
	c.offset += written
	c.written += written
	return written, err
}

func (c *fileCopy) skip(step part, n node, cause error) error {
	c.offset, c.lastGap = c.offset+step.size, cause
	if err := c.gap(c.offset-step.size, step.size, cause); err != nil {
		return err
	}
	return c.charge(step.cid, n, 0)
}
