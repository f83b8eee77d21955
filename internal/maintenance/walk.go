package maintenance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs"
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
	// OnDirError is called for a directory that cannot be read. The walk goes on if it returns nil.
	OnDirError func(dir string, err error) error
}

// Walk calls visit for every entry but the root's directories and the store's own
// files. An entry has its Info where that costs nothing, as in a bucket.
func (w Walker) Walk(ctx context.Context, visit func(ctx context.Context, path string, entry backend.Entry) error) error {
	if w.Progress != nil && w.Total == 0 {
		w.Total = w.count(ctx)
	}
	advance := StartPhase(w.Progress, w.Phase, w.Total)
	group, ctx := errgroup.WithContext(ctx)
	chunks := make(chan backend.Page)
	for range max(w.Workers, w.Backend.Traits().Workers()) {
		group.Go(func() error {
			for chunk := range chunks {
				for _, entry := range chunk.Entries {
					if err := ctx.Err(); err != nil {
						return err
					}
					if err := visit(ctx, chunk.Path(entry), entry); err != nil {
						return err
					}
				}
				advance(int64(len(chunk.Entries)))
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(chunks)
		return w.list(ctx, chunks)
	})
	return group.Wait()
}

func (w Walker) list(ctx context.Context, chunks chan<- backend.Page) error {
	chunkSize, slow := 32, w.Backend.Traits().HighLatency
	if slow {
		chunkSize = 1
	}
	for page, err := range w.Backend.List(ctx, backend.ListOptions{Info: slow}) {
		if err != nil && page.Dir != "" && ctx.Err() == nil {
			err = w.OnDirError(page.Dir, err)
		}
		if err != nil {
			return err
		}
		for entries := range slices.Chunk(entriesToVisit(page), chunkSize) {
			select {
			case chunks <- backend.Page{Dir: page.Dir, Entries: entries}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// count ignores errors, which the walk itself reports.
func (w Walker) count(ctx context.Context) (total int64) {
	advance := StartPhase(w.Progress, "list", 0)
	for page, err := range w.Backend.List(ctx, backend.ListOptions{}) {
		if err != nil {
			continue
		}
		entries := int64(len(entriesToVisit(page)))
		advance(entries)
		total += entries
	}
	return total
}

func entriesToVisit(page backend.Page) []backend.Entry {
	if page.Dir != "" {
		return page.Entries
	}
	return slices.DeleteFunc(page.Entries, func(e backend.Entry) bool {
		return e.Type == backend.TypeDir || layout.IsBookkeeping(e.Name)
	})
}

// RepeatUntilUnchanged runs a pass that renames files until one finds nothing to
// do. Some file systems leave names out of the listing of a directory that is changing.
func RepeatUntilUnchanged(b backend.Backend, pass func() (changed bool, err error)) error {
	const maxPasses = 10 // a store at rest needs two
	for range maxPasses {
		if changed, err := pass(); err != nil || !changed {
			return err
		}
	}
	return fmt.Errorf("%s: files keep appearing under their old names; stop what writes to the store, and run this again", b.Location(""))
}

// MayBeShard says whether a directory's name is as long as a shard's in one of the
// layouts. Letter case is not compared, since the file system may ignore it.
func MayBeShard(dir string, layouts ...flatfs.Layout) bool {
	return slices.ContainsFunc(layouts, func(l flatfs.Layout) bool { return l.Shard != nil && l.Shard.Len() == len(dir) })
}

// Outside says whether a file is seen through a linked directory that is no shard.
// It is then not part of the store, whatever its name.
func Outside(b backend.Backend, path string, layouts ...flatfs.Layout) bool {
	dir, _, nested := strings.Cut(path, "/")
	local := b.Traits().Local
	return nested && local != nil && !MayBeShard(dir, layouts...) && local.IsLink(dir)
}
