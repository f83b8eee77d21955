package disk

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// maxPage bounds a listing's memory when one folder holds most of a store.
	maxPage = 8 << 10
	// minParcel is how many entries are worth waking the reader for.
	minParcel = 512
)

// listed is a page, or the failure to read one.
type listed struct {
	page backend.Page
	err  error
}

// parcel gathers the pages of small folders. It is safe for concurrent use.
type parcel struct {
	mu      sync.Mutex
	pages   []listed
	entries int
}

// add returns the pages so far, once there are enough to hand over.
func (p *parcel) add(l listed) (full []listed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages = append(p.pages, l)
	if p.entries += 1 + len(l.page.Entries); p.entries >= minParcel {
		full, p.pages, p.entries = p.pages, nil, 0
	}
	return full
}

// List implements [backend.Backend].
func (d *Disk) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		if err := d.enter(); err != nil {
			yield(backend.Page{}, err)
			return
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(d.closing, func() { cancel(backend.ErrClosed) })()

		parcels := make(chan []listed, 2)
		send := func(pages []listed) {
			select {
			case parcels <- pages:
			case <-ctx.Done():
			}
		}
		go func() {
			defer close(parcels)
			defer d.leave()
			var next parcel
			d.walk(ctx, opts, func(page backend.Page, err error) {
				if full := next.add(listed{page, err}); full != nil {
					send(full)
				}
			})
			send(next.pages)
		}()
		for pages := range parcels {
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

// walk sends the root's pages, and then its folders' from several goroutines.
func (d *Disk) walk(ctx context.Context, opts backend.ListOptions, send func(backend.Page, error)) {
	var folders []string
	err := d.readFolder(ctx, "", opts, func(page backend.Page) {
		for _, e := range page.Entries {
			if e.Type == backend.TypeDir && visibleFolder(e.Name) && (opts.Dirs == nil || opts.Dirs(e.Name)) {
				folders = append(folders, e.Name)
			}
		}
		send(page, nil)
	})
	if err != nil {
		send(backend.Page{}, err)
		return
	}
	_ = parallel.Each(len(folders), workers(), func(i int) error {
		err := d.readFolder(ctx, folders[i], opts, func(page backend.Page) { send(page, nil) })
		if err != nil {
			send(backend.Page{Dir: folders[i]}, err)
		}
		return ctx.Err()
	})
}

func visibleFolder(name string) bool { return name[0] != '.' && name != "lost+found" }

// readFolder passes a folder to visit in pages. The root is "". A folder that was
// seen and is gone is an error, unless it can be no shard.
func (d *Disk) readFolder(ctx context.Context, folder string, opts backend.ListOptions, visit func(backend.Page)) error {
	page := backend.Page{Dir: folder, Complete: true}
	dir := folder
	if dir == "" {
		dir = "."
	}
	isShard := opts.Dirs
	if isShard == nil {
		isShard = d.isShard
	}
	err := d.fs.ReadDir(dir, func(found []sys.Entry) error {
		if len(page.Entries) >= maxPage {
			page.Complete = false
			visit(page)
			page.Entries = nil
		}
		page.Entries = slices.Grow(page.Entries, len(found))
		for _, f := range found {
			entry := backend.Entry{Name: f.Name, Type: entryType(f.Type)}
			if f.Type == sys.Unknown && folder == "" && isShard(f.Name) && d.mayBeLink(f.Name) {
				entry.Type = backend.TypeDir // if it leads to none, reading it says so
			} else if f.Type == sys.Unknown || f.Type == sys.Regular && (opts.Info || d.recovering()) {
				err := d.describe(&entry, page.Path(entry), f.Type)
				if absent(err) {
					if _, err = d.fs.Stat(dir); err == nil { // only the file has gone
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
	case folder == "" || !unresolved(err):
		return d.pathError("list", folder, err)
	case isShard(folder):
		return d.unreachable(folder)
	}
	return nil
}

// describe fills in what a folder's entry does not say.
func (d *Disk) describe(entry *backend.Entry, path string, listed sys.Type) error {
	info, err := d.fs.Stat(path)
	if listed == sys.Unknown && unresolved(err) && d.mayBeLink(path) {
		return nil // a dangling link
	} else if err != nil {
		return err
	}
	if entry.Type = entryType(info.Type); entry.Type != backend.TypeFile {
		return nil
	}
	entry.Info = &backend.Info{Size: info.Size, ModTime: info.ModTime}
	// A file that cannot be checked stays listed; reading it reports the cause.
	if err := d.hideTorn(path); absent(err) {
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

// folders lists the root's visible folders.
func (d *Disk) folders(ctx context.Context) (names []string, err error) {
	err = d.readFolder(ctx, "", backend.ListOptions{}, func(page backend.Page) {
		for _, e := range page.Entries {
			if e.Type == backend.TypeDir && visibleFolder(e.Name) {
				names = append(names, e.Name)
			}
		}
	})
	return names, err
}
