package flatfs

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/parallel"
)

// A block has one name in FlatFS, and one for each of its codecs in CASL. This
// file finds the names to read, to write and to remove.

// nameLockCount is how many locks the multihashes of a CASL store share.
const nameLockCount = 1024

// nameLockIndex takes the end of the digest. Every multihash has two bytes.
func nameLockIndex(id blockID) int {
	return int(binary.BigEndian.Uint16(id.hash[len(id.hash)-2:])) % nameLockCount
}

// nameLockIndexes gives the one order in which several locks may be taken.
func nameLockIndexes(ids []blockID) []int {
	indexes := make([]int, len(ids))
	for i, id := range ids {
		indexes[i] = nameLockIndex(id)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// find calls use on a block's names until one is neither absent nor corrupt.
// Damage outranks absence, so that it is never taken for "not found".
func (s *Store) find(ctx context.Context, id blockID, use func(path string) error) error {
	return s.findOther(ctx, id, use(s.layout.pathOf(id)), use)
}

// findOther is the rest of find, after the verdict on the ID's own name. That look
// needs no lock: a hit precedes the end of any delete, and a miss waits for it here.
func (s *Store) findOther(ctx context.Context, id blockID, verdict error, use func(path string) error) error {
	if s.codecs == nil || !worthAnotherName(verdict) {
		return notFound(verdict)
	}
	id = id.withHash()
	lock := &s.nameLocks[nameLockIndex(id)]
	lock.RLock()
	defer lock.RUnlock()
	others, err := s.otherNames(ctx, id)
	if err == nil && s.traits.HighLatency {
		others, err = s.existing(ctx, others) // one round trip instead of several
	}
	if err != nil {
		return err
	}
	for _, path := range others {
		err := use(path)
		if !worthAnotherName(err) {
			return err
		}
		if errors.Is(verdict, backend.ErrNotFound) {
			verdict = err
		}
	}
	return notFound(verdict)
}

func worthAnotherName(err error) bool {
	return err != nil && (errors.Is(err, backend.ErrNotFound) || errors.Is(err, ErrCorrupt))
}

// notFound gives absence the one value that Boxo compares errors with.
func notFound(err error) error {
	if err != nil && errors.Is(err, backend.ErrNotFound) {
		return ErrNotFound
	}
	return err
}

// otherNames is every name that a CASL block may have, beside the ID's own.
func (s *Store) otherNames(ctx context.Context, id blockID) ([]string, error) {
	if err := s.codecs.Refresh(ctx); err != nil {
		return nil, err
	}
	codecs := s.codecs.Known()
	for _, codec := range layout.FamiliarCodecs {
		if !s.traits.HighLatency && !slices.Contains(codecs, codec) {
			codecs = append(codecs, codec)
		}
	}
	return s.namesUnder(id, codecs, []uint64{id.codec}), nil
}

func (s *Store) namesUnder(id blockID, codecs, except []uint64) []string {
	paths := make([]string, 0, len(codecs))
	for _, codec := range codecs {
		if other := id.withCodec(codec); !slices.Contains(except, codec) && s.layout.nameLength(other) <= maxNameLength {
			paths = append(paths, s.layout.pathOf(other))
		}
	}
	return paths
}

// existing keeps the paths that have a file.
func (s *Store) existing(ctx context.Context, paths []string) ([]string, error) {
	workers := 1
	if s.traits.HighLatency {
		workers = s.traits.Workers()
	}
	err := parallel.Each(len(paths), workers, func(i int) error {
		_, err := s.backend.Stat(ctx, paths[i])
		if errors.Is(err, backend.ErrNotFound) {
			paths[i], err = "", nil
		}
		return err
	})
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), err
}

// writeAllNames fills in the names of a CASL store's writes, and makes them.
func (s *Store) writeAllNames(ctx context.Context, puts []pendingPut, writes []backend.Write) error {
	if slices.ContainsFunc(puts, s.needsEveryName) {
		if err := s.codecs.Refresh(ctx); err != nil {
			return err
		}
	}
	err := parallel.Each(len(puts), s.traits.Workers(), func(i int) (err error) {
		writes[i].Paths, err = s.namesToWrite(ctx, puts[i])
		return err
	})
	if err != nil {
		return err
	}
	// A delete between two names of one put would see the block come back.
	var severalNames []blockID
	for i, write := range writes {
		if len(write.Paths) > 1 {
			severalNames = append(severalNames, puts[i].id)
		}
	}
	for _, index := range nameLockIndexes(severalNames) {
		s.nameLocks[index].RLock()
		defer s.nameLocks[index].RUnlock()
	}
	return s.backend.Write(ctx, writes, s.durability)
}

// needsEveryName says that a put is wrong if it overlooks a name: it would add a
// needless raw one, or leave an older value under it.
func (s *Store) needsEveryName(put pendingPut) bool { return len(put.codecs) == 0 || s.opaque(put.id) }

// namesToWrite is the names that a block has, which a put renews or heals, and
// its names under the put's codecs. With no codec, or one that the table has no
// room for, a new block is called raw.
func (s *Store) namesToWrite(ctx context.Context, put pendingPut) ([]string, error) {
	id, codecs := put.id, make([]uint64, 0, 1)
	for _, codec := range put.codecs {
		codec, err := s.codecs.Admit(ctx, codec)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(codecs, codec) {
			codecs = append(codecs, codec)
		}
	}
	byKey := len(codecs) == 0
	if byKey {
		codecs = []uint64{cid.Raw}
	}
	wanted := s.namesUnder(id, codecs, nil)
	if s.traits.Local == nil && !s.needsEveryName(put) { // there is no storage to share
		return wanted, nil
	}
	present, err := s.existing(ctx, s.namesUnder(id, s.codecs.Known(), codecs))
	if err != nil || len(present) == 0 {
		return wanted, err
	}
	if byKey {
		wanted, err = s.existing(ctx, wanted)
	}
	return append(present, wanted...), err
}

// remove deletes every name of the blocks.
func (s *Store) remove(ctx context.Context, ids []blockID, when backend.Durability) error {
	if s.codecs == nil {
		paths := make([]string, len(ids))
		for i, id := range ids {
			paths[i] = s.layout.pathOf(id)
		}
		return s.backend.Remove(ctx, paths, when)
	}
	for some := range slices.Chunk(ids, 128) { // readers wait for each chunk
		if err := s.removeAllNames(ctx, some); err != nil {
			return err
		}
	}
	if when == backend.Sync {
		return s.backend.Sync(ctx)
	}
	return nil
}

// removeAllNames holds the blocks' locks, so that no lookup sees some names gone.
func (s *Store) removeAllNames(ctx context.Context, ids []blockID) error {
	for _, index := range nameLockIndexes(ids) {
		s.nameLocks[index].Lock()
		defer s.nameLocks[index].Unlock()
	}
	var paths []string
	for _, id := range ids {
		others, err := s.otherNames(ctx, id)
		if err == nil && !s.traits.HighLatency {
			others, err = s.existing(ctx, others)
		}
		if err != nil {
			return err
		}
		paths = append(append(paths, s.layout.pathOf(id)), others...)
	}
	return s.backend.Remove(ctx, paths, backend.NoSync)
}
