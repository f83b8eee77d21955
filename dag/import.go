package dag

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ipfs/go-cid"
	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/links"
)

// Imported is what a CAR held.
type Imported struct {
	// Roots are those in the header, less Placeholders. In place of those come
	// the blocks that nothing in the CAR links to.
	Roots []cid.Cid
	// Placeholders are the header's roots that keep no block, such as bafkqaaa,
	// if the CAR has blocks that the others do not keep.
	Placeholders []cid.Cid
	// Blocks and Bytes count what was stored, repeats included.
	Blocks, Bytes int64
	// Unverified counts the blocks whose hash cannot be computed here, or is too short to prove anything.
	Unverified int64
	// Missing counts the blocks that the roots need and the store still lacks.
	// CARs may be partial on purpose, but it is also the only sign of a CARv1
	// that was cut between two blocks.
	Missing int64
}

// Import stores the blocks of a CARv1 or CARv2, each verified, and returns once
// they are durable. Identity blocks are checked and not stored. If the CAR is cut
// short or damaged it fails with a [*CARError]; the blocks before that are stored.
func Import(ctx context.Context, store *flatfs.Store, car *CARReader) (Imported, error) {
	im := &importer{writer: newWriter(ctx, store), seen: links.NewSet(), mayHavePlaceholder: slices.ContainsFunc(car.Roots, links.IsIdentity)}
	defer im.close()
	im.group.SetLimit(hashers())
	im.readAll(ctx, car)
	_ = im.group.Wait()
	if err := ctx.Err(); err != nil {
		return Imported{}, err
	}
	if err := im.commit(); err != nil {
		return Imported{}, err
	}
	result := Imported{Roots: car.Roots, Blocks: im.stored.Load(), Bytes: im.storedBytes.Load(), Unverified: im.unverified.Load()}
	if failure := im.firstFailure.Load(); failure != nil {
		return result, failure
	}
	if im.mayHavePlaceholder {
		if err := result.replacePlaceholders(ctx, store, im.listed); err != nil {
			return result, err
		}
	}
	err := links.Walk(ctx, store, links.NewSet(), result.Roots, parallelism(store), func(c cid.Cid, err error) error {
		if err == nil && links.IsLeaf(c.Type()) && !im.seen.HasHash(c) {
			_, err = store.Size(ctx, c)
		}
		if errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) {
			result.Missing++
		}
		return links.IgnoreDamage(err)
	})
	return result, err
}

// blockBuffer holds consecutive small blocks, for one goroutine to hash and store.
type blockBuffer struct {
	blocks []*CARBlock
	used   int64
	data   [1 << 20]byte
}

var blockBuffers = sync.Pool{New: func() any { return new(blockBuffer) }}

type importer struct {
	*writer
	group errgroup.Group
	seen  *links.Set
	// listed has every block of the CAR, but only if mayHavePlaceholder.
	mayHavePlaceholder bool
	listed             []cid.Cid

	stored, storedBytes, unverified atomic.Int64
	firstFailure                    atomic.Pointer[CARError]
}

// fail keeps the error that is earliest in the CAR, whichever is found first.
func (im *importer) fail(block *CARBlock, err error) {
	failure, ok := errors.AsType[*CARError](err)
	if !ok {
		failure = &CARError{Offset: block.Offset, Block: block.Number, Err: err}
	}
	for {
		known := im.firstFailure.Load()
		if known != nil && known.Block <= failure.Block || im.firstFailure.CompareAndSwap(known, failure) {
			return
		}
	}
}

func (im *importer) readAll(ctx context.Context, car *CARReader) {
	buf := blockBuffers.Get().(*blockBuffer)
	defer func() { im.send(ctx, buf) }()
	for im.firstFailure.Load() == nil && ctx.Err() == nil {
		block, err := car.Next()
		if err == io.EOF { //nolint:errorlint // a clean end is bare
			return
		}
		switch {
		case err != nil:
		case block.Size > int64(len(buf.data)):
			err = im.storeBlock(block, block, func(batch *flatfs.Batch) error { return batch.PutBlockReader(ctx, block.CID, block) })
		default:
			if buf.used+block.Size > int64(len(buf.data)) || len(buf.blocks) == groupSize {
				im.send(ctx, buf)
				buf = blockBuffers.Get().(*blockBuffer)
			}
			if _, err = io.ReadFull(block, buf.data[buf.used:buf.used+block.Size]); err == nil {
				buf.blocks, buf.used = append(buf.blocks, block), buf.used+block.Size
			}
		}
		if err != nil {
			im.fail(block, err)
			return
		}
		if im.seen.Add(block.CID) && im.mayHavePlaceholder {
			im.listed = append(im.listed, block.CID)
		}
	}
}

func (im *importer) send(ctx context.Context, buf *blockBuffer) {
	im.group.Go(func() error {
		rest := buf.data[:]
		for _, block := range buf.blocks {
			data := rest[:block.Size]
			rest = rest[block.Size:]
			put := func(batch *flatfs.Batch) error { return batch.PutBlock(ctx, block.CID, data) }
			if err := im.storeBlock(block, bytes.NewReader(data), put); err != nil {
				im.fail(block, err)
				break
			}
		}
		buf.blocks, buf.used = nil, 0
		blockBuffers.Put(buf)
		return nil
	})
}

// storeBlock runs put, except for an identity block, whose content it only verifies.
func (im *importer) storeBlock(block *CARBlock, content io.Reader, put func(*flatfs.Batch) error) error {
	if links.IsIdentity(block.CID) {
		return flatfs.Verify(block.CID, content)
	}
	if err := im.put(block.Size, put); err != nil {
		return err
	}
	im.stored.Add(1)
	im.storedBytes.Add(block.Size)
	if !blockcheck.Verifiable(block.CID) {
		im.unverified.Add(1)
	}
	return nil
}
