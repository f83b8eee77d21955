package plugin

import (
	"context"
	"sync"
	"sync/atomic"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	cmds "github.com/ipfs/go-ipfs-cmds"
)

// `ipfs add` puts the root of each file again as it links the file into a
// directory. A repeated put compares and renews the file, which would make adding a
// tree half as slow again. A cache for the whole node would keep a put from healing
// a block, so only the puts of one command are remembered.

// maxRemembered is ample, since a repeat comes soon after the first put.
const maxRemembered = 16 << 10

type commandPutsKey struct{}

// commandPuts has, for each block that a command has put, the node's count of deletes before that.
type commandPuts struct {
	mu      sync.Mutex
	deletes map[cid.Cid]uint64
}

// rememberPuts wraps `add`.
func rememberPuts(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		remembering := *req
		remembering.Context = context.WithValue(req.Context, commandPutsKey{}, new(commandPuts))
		return run(&remembering, res, env)
	}
}

func (p *commandPuts) has(c cid.Cid, deletes uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	then, put := p.deletes[c]
	return put && then == deletes
}

func (p *commandPuts) add(deletes uint64, many ...blocks.Block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deletes == nil || len(p.deletes) > maxRemembered {
		p.deletes = map[cid.Cid]uint64{}
	}
	for _, block := range many {
		p.deletes[block.Cid()] = deletes
	}
}

// skippingRepeats skips a Put that the same command has made, if the node has deleted no block since.
type skippingRepeats struct {
	boxo.Blockstore
	deletes *atomic.Uint64
}

func (s *skippingRepeats) Put(ctx context.Context, block blocks.Block) error {
	puts, remembering := ctx.Value(commandPutsKey{}).(*commandPuts)
	deletes := s.deletes.Load()
	if remembering && puts.has(block.Cid(), deletes) {
		return nil
	}
	err := s.Blockstore.Put(ctx, block)
	if remembering && err == nil {
		puts.add(deletes, block)
	}
	return err
}

func (s *skippingRepeats) PutMany(ctx context.Context, many []blocks.Block) error {
	deletes := s.deletes.Load()
	err := s.Blockstore.PutMany(ctx, many)
	if puts, remembering := ctx.Value(commandPutsKey{}).(*commandPuts); remembering && err == nil {
		puts.add(deletes, many...)
	}
	return err
}

func (s *skippingRepeats) DeleteBlock(ctx context.Context, c cid.Cid) error {
	defer s.deletes.Add(1)
	return s.Blockstore.DeleteBlock(ctx, c)
}
