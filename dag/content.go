package dag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// A DAG may link to one block any number of times, so a few blocks can ask for
// endless reading. Reading a block again is therefore paid for with output.
const (
	// rereadPerByte is above the 47 bytes of links that [Add] writes for a chunk of one byte.
	rereadPerByte = 64
	// rereadPerEntry covers a file's root block of 1,024 links, where none of the file can be written.
	rereadPerEntry = 64 << 10
	rereadAtStart  = 4 << 20
)

var errRepetitive = errors.New("the DAG has the same blocks read over and over, with next to nothing to write")

// contentReader reads the files of one [Cat] or [Extract] in a time that is
// bounded by the blocks in the store and by what is written.
type contentReader struct {
	store *flatfs.Store
	// noContent has a node for each CID that is known to yield no bytes. It is
	// damaged, or else has only its size and, unless that is 0, its gap.
	noContent sync.Map
	// costly has the blocks that were read for less output than would pay for them.
	costly *blockSet
	// allowance is how many bytes of those may still be read again.
	allowance int64
}

func newContentReader(store *flatfs.Store) *contentReader {
	return &contentReader{store: store, costly: newBlockSet(), allowance: rereadAtStart}
}

func (r *contentReader) known(c cid.Cid) (n node, ok bool) {
	value, _ := r.noContent.Load(c)
	n, ok = value.(node)
	return n, ok
}

// load is [loadNode] that reads a damaged block only once. It is safe for concurrent use.
func (r *contentReader) load(ctx context.Context, c cid.Cid) node {
	if n, _ := r.known(c); n.err != nil {
		return n
	}
	n := loadNode(ctx, r.store, c)
	if unreadable(n.err) && !errors.Is(n.err, flatfs.ErrNotFound) { // which is cheap to learn again
		r.noContent.Store(c, n)
	}
	return n
}

// charge accounts for a block that was read, and for what its output has earned.
func (r *contentReader) charge(c cid.Cid, n node, earned int64) error {
	if r.allowance += earned; n.blockSize > earned && !r.costly.add(c) {
		r.allowance -= n.blockSize
	}
	if r.allowance < 0 {
		return errRepetitive
	}
	return nil
}

// fileStep is a part of a file, or the end of one whose own parts are done.
type fileStep struct {
	part
	ends bool
	// writtenBefore is, at an end, the count when the part began.
	writtenBefore int64
}

// fileCopy is the progress through one file.
type fileCopy struct {
	*contentReader
	w               io.Writer
	gap             func(offset, size int64, err error) error
	offset, written int64
	lastGap         error
}

// copyFile writes a file's bytes, and calls gap for each stretch that it cannot read.
func (r *contentReader) copyFile(ctx context.Context, file node, w io.Writer, gap func(offset, size int64, err error) error) error {
	c := &fileCopy{contentReader: r, w: w, gap: gap}
	earned, err := c.write(file)
	if r.allowance += earned; err != nil || len(file.parts) == 0 {
		return err
	}
	return traversal[fileStep, node]{
		workers: parallelism(r.store),
		cheap: func(step fileStep) bool {
			_, known := r.known(step.cid)
			return known || step.ends
		},
		load: func(ctx context.Context, step fileStep) node {
			if n, known := r.known(step.cid); known || step.ends {
				return n
			}
			return r.load(ctx, step.cid)
		},
		release: node.close,
		visit:   c.visit,
	}.run(ctx, file.fileSteps())
}

func (n node) fileSteps() []fileStep {
	steps := make([]fileStep, len(n.parts), len(n.parts)+1)
	for i, p := range n.parts {
		steps[i].part = p
	}
	return steps
}

func (c *fileCopy) write(n node) (earned int64, err error) {
	written, err := io.Copy(c.w, n.content)
	c.offset += written
	c.written += written
	return written * rereadPerByte, err
}

func (c *fileCopy) visit(step fileStep, n node) ([]fileStep, error) {
	if step.ends {
		if c.written == step.writtenBefore {
			c.noContent.Store(step.cid, node{size: step.size, gap: c.lastGap})
		}
		return nil, nil
	}
	known, isKnown := c.known(step.cid) // it may have been loaded before that was
	if isKnown {
		n = known
	}
	switch {
	case n.err != nil:
		return nil, c.skip(step, n, n.err)
	case n.kind != kindFile || n.size != step.size:
		return nil, c.skip(step, n, blockError(step.cid, fmt.Errorf("%w: its parent says that it is %d bytes of a file", ErrMalformed, step.size)))
	case isKnown && n.size > 0:
		return nil, c.skip(step, n, n.gap)
	case isKnown:
		return nil, nil
	}
	end := fileStep{part: step.part, ends: true, writtenBefore: c.written}
	earned, err := c.write(n)
	if err == nil {
		err = c.charge(step.cid, n, earned)
	}
	if earned > 0 {
		return n.fileSteps(), err
	}
	return append(n.fileSteps(), end), err
}

func (c *fileCopy) skip(step fileStep, n node, cause error) error {
	c.offset, c.lastGap = c.offset+step.size, cause
	if err := c.gap(c.offset-step.size, step.size, cause); err != nil {
		return err
	}
	return c.charge(step.cid, n, 0)
}
