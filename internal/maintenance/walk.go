package maintenance

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// Walker visits the entries of a back end from several goroutines, in bounded memory.
type Walker struct {
	Backend backend.Backend
	// Workers is the least number of goroutines; the back end may ask for more.
	Workers int
	// Progress may be nil. Otherwise the entries are counted first, unless Total is set.
	Progress Progress
	Phase    string
	Total    int64
	// Unlisted hears of a folder that cannot be read. If nil, that ends the walk.
	Unlisted func(folder string, err error) error
}

// Each calls visit for all but the root's folders and the store's own files.
func (w Walker) Each(ctx context.Context, visit func(ctx context.Context, path string, kind backend.EntryType) error) error {
	return w.EachEntry(ctx, func(ctx context.Context, path string, entry backend.Entry) error { return visit(ctx, path, entry.Type) })
}

// EachEntry is Each with the whole entry. It has the Info where that costs nothing, as in a bucket.
func (w Walker) EachEntry(ctx context.Context, visit func(ctx context.Context, path string, entry backend.Entry) error) error {
	progress := Progress(Quiet{})
	if w.Progress != nil {
		progress = w.Progress
		if w.Total == 0 {
			w.Total = w.count(ctx)
		}
		progress.Start(w.Phase, w.Total)
	}
	traits := w.Backend.Traits()
	share := 32 // entries that a goroutine takes at once
	if traits.HighLatency {
		share = 1
	}
	group, ctx := errgroup.WithContext(ctx)
	work := make(chan backend.Page)
	for range max(w.Workers, traits.Workers(), 1) {
		group.Go(func() error {
			for page := range work {
				for _, entry := range page.Entries {
					if err := ctx.Err(); err != nil {
						return err
					}
					if err := visit(ctx, page.Path(entry), entry); err != nil {
						return err
					}
				}
				progress.Add(int64(len(page.Entries)))
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(work)
		for page, err := range w.Backend.List(ctx, backend.ListOptions{Info: traits.HighLatency}) {
			if err != nil && page.Dir != "" && w.Unlisted != nil && ctx.Err() == nil {
				err = w.Unlisted(page.Dir, err)
			}
			if err != nil {
				return err
			}
			for some := range slices.Chunk(contents(page), share) {
				select {
				case work <- backend.Page{Dir: page.Dir, Entries: some}:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		}
		return ctx.Err()
	})
	return group.Wait()
}

// count leaves errors to the walk itself.
func (w Walker) count(ctx context.Context) (total int64) {
	w.Progress.Start("list", 0)
	for page, err := range w.Backend.List(ctx, backend.ListOptions{}) {
		if err != nil {
			continue
		}
		entries := int64(len(contents(page)))
		w.Progress.Add(entries)
		total += entries
	}
	return total
}

func contents(page backend.Page) []backend.Entry {
	if page.Dir != "" {
		return page.Entries
	}
	return slices.DeleteFunc(page.Entries, func(e backend.Entry) bool {
		return e.Type == backend.TypeDir || layout.IsBookkeeping(e.Name)
	})
}
