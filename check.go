package flatfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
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
	if local := s.traits.Local; local != nil {
		if err := local.WaitRecovery(ctx); err != nil {
			return err
		}
	}
	err := s.checkAll(ctx, s.checkOrHeal)
	return errors.Join(err, s.names.record(ctx), s.Sync(ctx))
}

func (s *Store) checkFile(ctx context.Context, id layout.ID, path string) error {
	_, err := s.checker.Check(ctx, path, id.Hash)
	return err
}

// checkOrHeal heals a damaged file if the block is healthy under another name.
func (s *Store) checkOrHeal(ctx context.Context, id layout.ID, path string) error {
	damage := s.checkFile(ctx, id, path)
	if !errors.Is(damage, ErrCorrupt) {
		return damage
	}
	var healthy Blob
	err := s.findOther(ctx, path, damage, func(other string) (err error) {
		healthy, err = s.checker.Open(ctx, other, id.Hash)
		return err
	})
	if err != nil {
		return damage
	}
	defer func() { _ = healthy.Close() }()
	return s.PutBlockReader(ctx, id.CID(), healthy)
}

func (s *Store) checkAll(ctx context.Context, check func(context.Context, layout.ID, string) error) error {
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
		count    int
	)
	group.SetLimit(s.traits.Workers())
	err := listing{store: s}.each(ctx, func(_ layout.ID, page *backend.Page, entry backend.Entry) bool {
		path := page.Path(entry)
		group.Go(func() error {
			id, _ := s.namer.FromPath(path)
			if err := check(ctx, id, path); err != nil && !errors.Is(err, backend.ErrNotFound) {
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
