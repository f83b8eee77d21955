package disk

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// maxPage bounds a listing's memory when one directory holds most of a store.
	maxPage = 8 << 10
	// minBatch is how many entries are worth waking the reader for.
	minBatch = 512
)

// listed is a page, or the failure to read one.
type listed struct {
	page backend.Page
	err  error
}

// pageBatch gathers the pages of small directories. It is safe for concurrent use.
type pageBatch struct {
	mu      sync.Mutex
	pages   []listed
	entries int
}

// add returns the pages so far, once there are enough to hand over.
func (p *pageBatch) add(l listed) (full []listed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages = append(p.pages, l)
	if p.entries += 1 + len(l.page.Entries); p.entries >= minBatch {
		full, p.pages, p.entries = p.pages, nil, 0
	}
	return full
}

// List implements [backend.Backend].
func (d *Disk) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		if err := d.calls.enter(); err != nil {
			yield(backend.Page{}, err)
			return
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(d.tree.Closing, func() { cancel(backend.ErrClosed) })()

		batches := make(chan []listed, 2)
		send := func(pages []listed) {
			select {
			case batches <- pages:
			case <-ctx.Done():
			}
		}
		go func() {
			defer close(batches)
			defer d.calls.leave()
			var next pageBatch
			d.walk(ctx, opts, func(page backend.Page, err error) {
				if full := next.add(listed{page, err}); full != nil {
					send(full)
				}
			})
			send(next.pages)
		}()
		for pages := range batches {
			for _, l := range pages {
				if ctx.Err() == nil && !yield(l.page, l.err) {
					return
				}
			}
			if ctx.Err() != nil {
				break
			}
		}
		if ctx.Err() != nil { // a listing that was cut short must say so
			yield(backend.Page{}, context.Cause(ctx))
		}
	}
}

// walk sends the root's pages, and then its directories' from several goroutines.
func (d *Disk) walk(ctx context.Context, opts backend.ListOptions, send func(backend.Page, error)) {
	var dirs []string
	err := d.readDir(ctx, ".", opts, func(page backend.Page) {
		for _, e := range page.Entries {
			if e.Type == backend.TypeDir && backend.Visible(e.Name) && (opts.Dirs == nil || opts.Dirs(e.Name)) {
				dirs = append(dirs, e.Name)
			}
		}
		send(page, nil)
	})
	if err != nil {
		send(backend.Page{}, err)
		return
	}
	_ = parallel.Each(len(dirs), tree.Workers(), func(i int) error {
		err := d.readDir(ctx, dirs[i], opts, func(page backend.Page) { send(page, nil) })
		if err != nil {
			send(backend.Page{Dir: dirs[i]}, err)
		}
		return ctx.Err()
	})
}

// readDir passes a directory to visit in pages. The root is ".". A directory that was
// seen and is gone is an error, unless it can be no shard.
func (d *Disk) readDir(ctx context.Context, dir string, opts backend.ListOptions, visit func(backend.Page)) error {
	page := backend.Page{Complete: true}
	if dir != "." {
		page.Dir = dir
	}
	isShard := opts.Dirs
	if isShard == nil {
		isShard = d.isShard
	}
	err := d.tree.ReadDir(dir, func(found []sys.Entry) error {
		if len(page.Entries) >= maxPage {
			page.Complete = false
			visit(page)
			page.Entries = nil
		}
		page.Entries = slices.Grow(page.Entries, len(found))
		for _, f := range found {
			entry := backend.Entry{Name: f.Name, Type: entryType(f.Type)}
			if f.Type == sys.Unknown && dir == "." && isShard(f.Name) && d.mayBeLink(f.Name) {
				entry.Type = backend.TypeDir // if it leads to none, reading it says so
			} else if f.Type == sys.Unknown || f.Type == sys.Regular && (opts.Info || d.journal.InDoubt(dir)) {
				err := d.describe(&entry, page.Path(entry), f.Type)
				if tree.Absent(err) {
					if _, err = d.tree.Stat(dir); err == nil { // only the file has gone
						continue
					}
				}
				if err != nil {
					return err
				}
			}
			page.Entries = append(page.Entries, entry)
		}
		return ctx.Err()
	})
	if len(page.Entries) > 0 {
		visit(page)
	}
	switch {
	case dir == "." || !tree.Unresolved(err):
		return d.tree.PathError("list", dir, err)
	case isShard(dir):
		return d.tree.Unreachable(dir)
	}
	return nil
}

// describe fills in what a directory's entry does not say.
func (d *Disk) describe(entry *backend.Entry, path string, listed sys.Type) error {
	info, err := d.tree.Stat(path)
	if listed == sys.Unknown && tree.Unresolved(err) && d.mayBeLink(path) {
		return nil // a dangling link
	} else if err != nil {
		return err
	}
	if entry.Type = entryType(info.Type); entry.Type != backend.TypeFile {
		return nil
	}
	entry.Info = &backend.Info{Size: info.Size, ModTime: info.ModTime}
	// A file that cannot be checked stays listed; reading it reports the cause.
	if err := d.journal.HideTorn(path); tree.Absent(err) {
		return err
	}
	return nil
}

func entryType(t sys.Type) backend.EntryType {
	switch t {
	case sys.Regular:
		return backend.TypeFile
	case sys.Dir:
		return backend.TypeDir
	default:
		return backend.TypeOther
	}
}

// dirs lists the root's visible directories.
func (d *Disk) dirs(ctx context.Context) (names []string, err error) {
	err = d.readDir(ctx, ".", backend.ListOptions{}, func(page backend.Page) {
		for _, e := range page.Entries {
			if e.Type == backend.TypeDir && backend.Visible(e.Name) {
				names = append(names, e.Name)
			}
		}
	})
	return names, err
}

func (d *Disk) isShard(name string) bool {
	names := d.names.Load()
	return names != nil && names.IsShard != nil && names.IsShard(name)
}

// mayBeLink is false only for a name that is known to be something else, or gone.
func (d *Disk) mayBeLink(name string) bool {
	link, err := d.tree.IsLink(name)
	return link || err != nil
}
