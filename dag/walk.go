package dag

import (
	"context"
	"sync"

	"github.com/ipfs/go-cid"
)

// Getter is where [Walk] reads blocks, concurrently. A [flatfs.Store] is one.
type Getter interface {
	// Get returns verified bytes, or fails with [flatfs.ErrNotFound] or [flatfs.ErrCorrupt].
	Get(ctx context.Context, c cid.Cid) ([]byte, error)
}

// Walk calls visit once for each CID that the roots reach, as the links spell
// it, depth first and from the caller's goroutine. Up to workers blocks are read
// ahead. A block that is linked under two codecs is visited under both.
//
// Blocks that cannot have links, such as raw ones, are visited without being
// read. Identity CIDs are followed, and visited only if that fails.
//
// If a block's links cannot be read, visit gets a [*BlockError]. It returns nil
// to go on without them; see [IsDamage]. Any error that it returns ends the walk.
func Walk(ctx context.Context, blocks Getter, roots []cid.Cid, workers int, visit func(c cid.Cid, err error) error) error {
	return walk(ctx, blocks, newBlockSet(), roots, workers, visit)
}

// linked is what a walk learns from a block.
type linked struct {
	links []cid.Cid
	err   error
}

// walk skips the CIDs in seen, and adds the others.
func walk(ctx context.Context, blocks Getter, seen *blockSet, roots []cid.Cid, workers int, visit func(cid.Cid, error) error) error {
	blocks = &probeOnce{Getter: blocks}
	return traversal[cid.Cid, linked]{
		workers: workers,
		cheap:   func(c cid.Cid) bool { return linkless(c.Type()) },
		skip:    seen.has,
		load:    func(ctx context.Context, c cid.Cid) linked { return readLinks(ctx, blocks, c) },
		visit: func(c cid.Cid, block linked) ([]cid.Cid, error) {
			seen.add(c)
			if _, ok := inlined(c); ok && block.err == nil {
				return block.links, nil
			}
			return block.links, visit(c, blockError(c, block.err))
		},
	}.run(ctx, roots)
}

// probeOnce reads a block only once for all unknown codecs, of which a small block
// can name thousands. Their bytes are of no use, but whether they are there is.
type probeOnce struct {
	Getter
	errs sync.Map // by multihash
}

func (p *probeOnce) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	if linkless(c.Type()) || decoders[c.Type()] != nil {
		return p.Getter.Get(ctx, c)
	}
	known, ok := p.errs.Load(string(c.Hash()))
	if !ok {
		_, known = p.Getter.Get(ctx, c)
		p.errs.Store(string(c.Hash()), known)
	}
	err, _ := known.(error)
	return nil, err
}

func readLinks(ctx context.Context, blocks Getter, c cid.Cid) linked {
	if linkless(c.Type()) {
		return linked{}
	}
	data, err := getBlock(ctx, blocks, c)
	if err != nil {
		return linked{err: err}
	}
	links, err := Links(c.Type(), data)
	return linked{links, err}
}

// ignoreDamage is a visit function that stops only if the store cannot be reached.
func ignoreDamage(_ cid.Cid, err error) error {
	if IsDamage(err) {
		return nil
	}
	return err
}
