package links

import (
	"context"
	"sync"

	"github.com/ipfs/go-cid"
)

// Getter is a source of blocks that is safe for concurrent use. A [flatfs.Store] is one.
type Getter interface {
	// Get returns verified bytes, or fails with [flatfs.ErrNotFound] or [flatfs.ErrCorrupt].
	Get(ctx context.Context, c cid.Cid) ([]byte, error)
}

// Get returns a block from blocks or, for an identity CID, from the CID itself.
func Get(ctx context.Context, blocks Getter, c cid.Cid) ([]byte, error) {
	if data, ok := Inlined(c); ok {
		return data, checkNesting(c.Type(), data)
	}
	return blocks.Get(ctx, c)
}

// Read returns a block's links. It does not read a block whose codec has none.
func Read(ctx context.Context, blocks Getter, c cid.Cid) ([]cid.Cid, error) {
	if IsLeaf(c.Type()) {
		return nil, nil
	}
	data, err := Get(ctx, blocks, c)
	if err != nil {
		return nil, err
	}
	return Decode(c.Type(), data)
}

// Walk calls visit once for each CID that the roots reach, as the links spell
// it, depth first and from the caller's goroutine. It skips the CIDs in seen and
// adds the others. A block that is linked under two codecs is visited under both.
//
// Blocks that cannot have links, such as raw ones, are visited without being
// read. Identity CIDs are followed, and visited only if that fails.
//
// If a block's links cannot be read, visit gets a [*BlockError]. It returns nil
// to go on without them; see [IsDamage]. Any error that it returns ends the walk.
func Walk(ctx context.Context, blocks Getter, seen *Set, roots []cid.Cid, workers int, visit func(cid.Cid, error) error) error {
	blocks = &probeOnce{Getter: blocks}
	return Traversal[cid.Cid, []cid.Cid]{
		Workers: workers,
		Skip:    seen.Has,
		NoLoad:  func(c cid.Cid) bool { return IsLeaf(c.Type()) },
		Load:    func(ctx context.Context, c cid.Cid) ([]cid.Cid, error) { return Read(ctx, blocks, c) },
		Visit: func(c cid.Cid, links []cid.Cid, err error) ([]cid.Cid, error) {
			if seen.Add(c); IsIdentity(c) && err == nil {
				return links, nil
			}
			return links, visit(c, Wrap(c, err))
		},
	}.Run(ctx, roots)
}

// probeOnce reads a block only once for all unknown codecs, since a small parent can
// link to it under thousands. A walk needs to know only whether such a block is there.
type probeOnce struct {
	Getter
	errs sync.Map // by multihash
}

func (p *probeOnce) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	if CanDecode(c.Type()) {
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
