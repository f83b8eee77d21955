package flatfs

import (
	"context"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// blockNames is all that differs between the layouts once a store is open. A block
// has one name in FlatFS, and one for each of its codecs in CASL.
type blockNames interface {
	// others is where else the block may be whose own name is path. No delete of the
	// block is half done until the caller calls release, as it must if there is no error.
	others(ctx context.Context, path string) (paths []string, release func(), err error)
	// newPath is where a put would store a new block.
	newPath(id layout.ID) string
	// write fills in the Paths of the writes, one for each put, and makes them.
	write(ctx context.Context, puts []pendingPut, writes []backend.Write, when backend.Durability) error
	// remove deletes every name of the blocks.
	remove(ctx context.Context, ids []layout.ID, when backend.Durability) error

	// learn takes note of a codec that a listing saw, so that whatever is listed can be found.
	learn(codec uint64)
	// preceding is the block's names that a listing prefers to this one.
	preceding(id layout.ID) []string
	// record tells other processes what this one has learnt.
	record(ctx context.Context) error
}

// newBlockNames is the one place where a store chooses between the layouts.
func newBlockNames(ctx context.Context, b backend.Backend, namer layout.Namer, seenCodecs []uint64) (blockNames, error) {
	if namer.Layout().Format == FlatFS {
		return flatFSNames{b, namer}, nil
	}
	codecs, err := layout.LoadCodecs(ctx, b, seenCodecs)
	return &caslNames{backend: b, traits: b.Traits(), namer: namer, codecs: codecs}, err
}

// flatFSNames gives each block one name.
type flatFSNames struct {
	backend backend.Backend
	namer   layout.Namer
}

func (flatFSNames) others(context.Context, string) ([]string, func(), error) {
	return nil, func() {}, nil
}

func (n flatFSNames) newPath(id layout.ID) string { return n.namer.Path(id) }

func (n flatFSNames) write(ctx context.Context, puts []pendingPut, writes []backend.Write, when backend.Durability) error {
	for i, put := range puts {
		writes[i].Paths = []string{n.namer.Path(put.id)}
	}
	return n.backend.Write(ctx, writes, when)
}

func (n flatFSNames) remove(ctx context.Context, ids []layout.ID, when backend.Durability) error {
	paths := make([]string, len(ids))
	for i, id := range ids {
		paths[i] = n.namer.Path(id)
	}
	return n.backend.Remove(ctx, paths, when)
}

func (flatFSNames) learn(uint64)                 {}
func (flatFSNames) preceding(layout.ID) []string { return nil }
func (flatFSNames) record(context.Context) error { return nil }
