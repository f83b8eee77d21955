package flatfs

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/parallel"
)

// caslNames is the [blockNames] of a CASL store. A name there has a codec, but a
// block is one multihash, so the block may be under any codec of the store's table.
type caslNames struct {
	backend backend.Backend
	traits  backend.Traits
	namer   layout.Namer
	codecs  *layout.CodecTable
	// A delete holds a block's lock alone. Lookups, and puts of several names, share it.
	locks [lockCount]sync.RWMutex
}

// lockCount is how many locks the blocks of a store share.
const lockCount = 1024

// lockIndex takes the end of the digest. Every multihash has at least two bytes.
func lockIndex(id layout.ID) int {
	return int(binary.BigEndian.Uint16(id.Hash[len(id.Hash)-2:])) % lockCount
}

// lockIndexes gives the one order in which several locks may be taken.
func lockIndexes(ids []layout.ID) []int {
	indexes := make([]int, len(ids))
	for i, id := range ids {
		indexes[i] = lockIndex(id)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func (n *caslNames) others(ctx context.Context, path string) ([]string, func(), error) {
	id, _ := n.namer.FromPath(path)
	lock := &n.locks[lockIndex(id)]
	lock.RLock()
	paths, err := n.currentOthers(ctx, id)
	if err == nil && n.traits.HighLatency {
		paths, err = n.existing(ctx, paths) // This takes one round trip instead of several.
	}
	if err != nil {
		lock.RUnlock()
		return nil, nil, err
	}
	return paths, lock.RUnlock, nil
}

// currentOthers includes the codecs that other processes have recorded by now.
func (n *caslNames) currentOthers(ctx context.Context, id layout.ID) ([]string, error) {
	if err := n.codecs.Refresh(ctx); err != nil {
		return nil, err
	}
	return n.knownExcept(id, id.Codec), nil
}

// knownExcept is a block's names under the known codecs, but for some.
func (n *caslNames) knownExcept(id layout.ID, except ...uint64) []string {
	codecs := append(make([]uint64, 0, 16), n.codecs.Known()...)
	return n.namer.Paths(id.Hash, slices.DeleteFunc(codecs, func(codec uint64) bool { return slices.Contains(except, codec) })...)
}

// existing keeps the paths that have a file.
func (n *caslNames) existing(ctx context.Context, paths []string) ([]string, error) {
	workers := 1
	if n.traits.HighLatency {
		workers = n.traits.Workers()
	}
	err := parallel.Each(len(paths), workers, func(i int) error {
		_, err := n.backend.Stat(ctx, paths[i])
		if errors.Is(err, backend.ErrNotFound) {
			paths[i], err = "", nil
		}
		return err
	})
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), err
}

func (n *caslNames) newPath(id layout.ID) string {
	if !n.codecs.HasRoom(id.Codec) {
		id.Codec = cid.Raw
	}
	return n.namer.Path(id)
}

func (n *caslNames) write(ctx context.Context, puts []pendingPut, writes []backend.Write, when backend.Durability) error {
	if slices.ContainsFunc(puts, needsEveryName) {
		if err := n.codecs.Refresh(ctx); err != nil {
			return err
		}
	}
	err := parallel.Each(len(puts), n.traits.Workers(), func(i int) (err error) {
		writes[i].Paths, err = n.pathsToWrite(ctx, puts[i])
		return err
	})
	if err != nil {
		return err
	}
	// A delete between two names of one put would see the block come back.
	var severalNames []layout.ID
	for i, write := range writes {
		if len(write.Paths) > 1 {
			severalNames = append(severalNames, puts[i].id)
		}
	}
	for _, index := range lockIndexes(severalNames) {
		n.locks[index].RLock()
		defer n.locks[index].RUnlock()
	}
	return n.backend.Write(ctx, writes, when)
}

// needsEveryName says that a put is wrong if it overlooks a name: it would add a
// needless raw one, or leave an older value under it.
func needsEveryName(put pendingPut) bool { return len(put.codecs) == 0 || put.unverifiable }

// pathsToWrite is the names that a block has, which a put renews or heals, and
// its names under the put's codecs. With no codec, or one that the table has no
// room for, a new block gets the raw name.
func (n *caslNames) pathsToWrite(ctx context.Context, put pendingPut) ([]string, error) {
	codecs := make([]uint64, 0, 1)
	for _, codec := range put.codecs {
		codec, err := n.codecs.Admit(ctx, codec)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(codecs, codec) {
			codecs = append(codecs, codec)
		}
	}
	byKey := len(codecs) == 0
	if byKey {
		codecs = append(codecs, cid.Raw)
	}
	wanted := n.namer.Paths(put.id.Hash, codecs...)
	if n.traits.Local == nil && !needsEveryName(put) { // Only hard links could share storage.
		return wanted, nil
	}
	present, err := n.existing(ctx, n.knownExcept(put.id, codecs...))
	if err != nil || len(present) == 0 {
		return wanted, err
	}
	if byKey {
		wanted, err = n.existing(ctx, wanted)
	}
	return append(present, wanted...), err
}

func (n *caslNames) remove(ctx context.Context, ids []layout.ID, when backend.Durability) error {
	for some := range slices.Chunk(ids, 128) { // Readers wait for one chunk at most.
		if err := n.removeLocked(ctx, some); err != nil {
			return err
		}
	}
	if when == backend.Sync {
		return n.backend.Sync(ctx)
	}
	return nil
}

// removeLocked takes the blocks' locks, so that no lookup sees only some of a block's names gone.
func (n *caslNames) removeLocked(ctx context.Context, ids []layout.ID) error {
	for _, index := range lockIndexes(ids) {
		n.locks[index].Lock()
		defer n.locks[index].Unlock()
	}
	var paths []string
	for _, id := range ids {
		others, err := n.currentOthers(ctx, id)
		if err == nil && !n.traits.HighLatency { // On disk a look costs less than a needless remove.
			others, err = n.existing(ctx, others)
		}
		if err != nil {
			return err
		}
		paths = append(append(paths, n.namer.Path(id)), others...)
	}
	return n.backend.Remove(ctx, paths, backend.NoSync)
}

func (n *caslNames) learn(codec uint64) { n.codecs.Learn(codec) }

// preceding follows the order of the known codecs, which starts with raw.
func (n *caslNames) preceding(id layout.ID) []string {
	known := n.codecs.Known()
	return n.namer.Paths(id.Hash, known[:slices.Index(known, id.Codec)]...)
}

func (n *caslNames) record(ctx context.Context) error {
	return n.codecs.Record(ctx, n.codecs.Known()...)
}
