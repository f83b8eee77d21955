package flatfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/parallel"
)

// A put writes over a file that differs, because that file must be damaged. This
// does not follow if the hash is weak or cannot be computed. Such a put first reads
// what is there, and is refused unless that is the same bytes or fails its hash.

func collision(id layout.ID, holder string) error {
	return fmt.Errorf("%w: %s was not stored, as %s holds other bytes for it; delete that block first to replace it", ErrCollision, id.CID(), holder)
}

// writeWithoutCollisions stores the puts that collide with nothing, and reports the first that does.
func (s *Store) writeWithoutCollisions(ctx context.Context, puts []pendingPut) error {
	// The back end decides a race for one name. The locks do for a block's several names.
	var ids []layout.ID
	for _, put := range puts {
		if put.fingerprint != nil {
			ids = append(ids, put.id)
		}
	}
	for _, index := range lockIndexes(ids) {
		s.collisionLocks[index].Lock()
		defer s.collisionLocks[index].Unlock()
	}
	refusals := make([]error, len(puts))
	err := parallel.Each(len(puts), s.traits.Workers(), func(i int) (err error) {
		if puts[i].fingerprint == nil {
			return nil
		}
		if puts[i].isNew, err = s.compareWithStored(ctx, puts[i]); errors.Is(err, ErrCollision) {
			refusals[i], err = err, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	accepted := make([]pendingPut, 0, len(puts))
	for i, put := range puts {
		if refusals[i] == nil {
			accepted = append(accepted, put)
		}
	}
	if len(accepted) > 0 {
		err = s.writeFiles(ctx, accepted)
	}
	if errors.Is(err, backend.ErrExists) {
		return fmt.Errorf("%w: another process has just stored them: %w", ErrCollision, err)
	}
	return cmp.Or(err, cmp.Or(refusals...))
}

// compareWithStored fails with [ErrCollision] if any of a block's names has other
// bytes that are not known to be damaged.
func (s *Store) compareWithStored(ctx context.Context, put pendingPut) (isNew bool, err error) {
	own := s.namer.Path(put.id)
	others, release, err := s.names.others(ctx, own)
	if err != nil {
		return false, err
	}
	defer release()
	isNew = true
	for _, path := range append([]string{own}, others...) {
		stored, err := block.FingerprintOfFile(ctx, s.backend, path)
		isNew = isNew && errors.Is(err, backend.ErrNotFound)
		if err == nil && stored != *put.fingerprint {
			if _, err = s.checker.Check(ctx, path, put.id.Hash); err == nil {
				return false, collision(put.id, s.backend.Location(path))
			}
		}
		if err != nil && !block.Unusable(err) {
			return false, err
		}
	}
	return isNew, nil
}
