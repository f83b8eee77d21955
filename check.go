package flatfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs/backend"
)

// maxReported is how many failures an error spells out. Package fsck reports them all.
const maxReported = 10

// Check hashes every block and changes nothing. If some are damaged the error
// matches [ErrCorrupt] and names the first few.
func (s *Store) Check(ctx context.Context) error {
	return s.checkAll(ctx, s.checkFile)
}

// Scrub is Check after what repair needs no other copy: it finishes recovery,
// counts the usage again, and heals a damaged CASL name from a healthy one of the
// same block. It deletes no damaged block.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.writable(); err != nil {
		return err
	}
	if recoverer := s.backend.Traits().Local; recoverer != nil {
		if err := recoverer.WaitRecovery(ctx); err != nil {
			return err
		}
	}
	if s.codecs == nil {
		return s.Check(ctx)
	}
	err := s.checkAll(ctx, s.checkOrHeal)
	return errors.Join(err, s.codecs.Record(ctx, s.codecs.Known()...), s.Sync(ctx))
}

func (s *Store) checkOrHeal(ctx context.Context, id blockID, path string) (int64, error) {
	size, damage := s.checkFile(ctx, id, path)
	if !errors.Is(damage, ErrCorrupt) {
		return size, damage
	}
	healthy, err := s.Open(ctx, id.cid())
	if err != nil {
		return 0, damage
	}
	defer func() { _ = healthy.Close() }()
	return healthy.Size(), s.PutBlockReader(ctx, id.cid(), healthy)
}

func (s *Store) checkAll(ctx context.Context, check func(context.Context, blockID, string) (int64, error)) error {
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
		count    int
	)
	group.SetLimit(s.traits.Workers())
	err := s.eachFile(ctx, false, func(id blockID, page backend.Page, entry backend.Entry) bool {
		id.hash = slices.Clone(id.hash)
		group.Go(func() error {
			if _, err := check(ctx, id, page.Path(entry)); err != nil && !errors.Is(err, backend.ErrNotFound) {
				mu.Lock()
				defer mu.Unlock()
				if count++; count <= maxReported {
					failures = append(failures, err)
				}
			}
			return nil
		})
		return true
	})
	_ = group.Wait()
	if err = cmp.Or(err, ctx.Err()); err != nil || count == 0 {
		return err
	}
	return fmt.Errorf("%d of the store's files failed the check: %w", count, errors.Join(failures...))
}
