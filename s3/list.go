package s3

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// maxPage bounds memory. A directory with more entries comes in several pages.
	maxPage = 8192
	// minSiblings is how many directories must differ in their last character alone
	// to be taken for shards, and listed in one go.
	minSiblings = 4
)

type listed struct {
	page backend.Page
	err  error
}

// List implements [backend.Backend].
func (b *Backend) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		if err := b.alive(); err != nil {
			yield(backend.Page{}, err)
			return
		}
		work, stop := context.WithCancel(ctx)
		defer context.AfterFunc(b.closed, stop)()
		defer stop()
		results := make(chan listed)
		go func() {
			defer close(results)
			b.list(work, opts, func(page backend.Page, err error) {
				if work.Err() == nil {
					select {
					case results <- listed{page, err}:
					case <-work.Done():
					}
				}
			})
		}()
		for result := range results {
			if !yield(result.page, result.err) {
				return
			}
		}
		if err := cmp.Or(ctx.Err(), b.alive()); err != nil {
			yield(backend.Page{}, err)
		}
	}
}

func (b *Backend) list(ctx context.Context, opts backend.ListOptions, send func(backend.Page, error)) {
	var dirs []string
	root := pager{send: send, page: backend.Page{Complete: true}}
	err := b.eachObject(ctx, "", false, func(path string, object *minio.ObjectInfo) {
		name, isDir := root.add(path, object)
		if isDir && backend.Visible(name) && (opts.Dirs == nil || opts.Dirs(name)) {
			dirs = append(dirs, name)
		}
	})
	if err != nil {
		send(backend.Page{}, err)
		return
	}
	root.flush()
	groups := groupDirs(dirs)
	prefixes := slices.Sorted(maps.Keys(groups))
	_ = parallel.Each(len(prefixes), b.config.Concurrency, func(i int) error {
		b.listDirs(ctx, prefixes[i], groups[prefixes[i]], send)
		return ctx.Err()
	})
}

// groupDirs maps a prefix to list to the directories that are wanted from it. The
// 1,024 shards of a small store then cost 32 requests, and not one each.
func groupDirs(dirs []string) map[string][]string {
	siblings := map[string][]string{}
	for _, dir := range dirs {
		_, last := utf8.DecodeLastRuneInString(dir)
		stem := dir[:len(dir)-last]
		siblings[stem] = append(siblings[stem], dir)
	}
	groups := map[string][]string{}
	for stem, dirs := range siblings {
		if stem != "" && len(dirs) >= minSiblings {
			groups[stem] = dirs
			continue
		}
		for _, dir := range dirs {
			groups[dir+"/"] = []string{dir}
		}
	}
	return groups
}

// listDirs relies on the keys of one directory coming together, as sorted keys do.
func (b *Backend) listDirs(ctx context.Context, prefix string, unfinished []string, send func(backend.Page, error)) {
	current := pager{send: send}
	err := b.eachObject(ctx, prefix, len(unfinished) > 1, func(path string, object *minio.ObjectInfo) {
		dir, rest, ok := strings.Cut(path, "/")
		if !ok || !slices.Contains(unfinished, dir) {
			return
		}
		if finished := current.page.Dir; dir != finished {
			current.flush()
			current = pager{send: send, page: backend.Page{Dir: dir, Complete: true}}
			unfinished = slices.DeleteFunc(unfinished, func(name string) bool { return name == finished })
		}
		current.add(rest, object)
	})
	if err == nil {
		current.flush()
		return
	}
	for _, dir := range unfinished {
		send(backend.Page{Dir: dir}, err)
	}
}

// pager gathers one directory's entries.
type pager struct {
	send    func(backend.Page, error)
	page    backend.Page
	lastDir string
}

// add takes a path within the directory, and says if it shows a new subdirectory.
func (p *pager) add(path string, object *minio.ObjectInfo) (name string, isDir bool) {
	name, _, isDir = strings.Cut(path, "/")
	if name == "" || isDir && name == p.lastDir { // consoles mark a directory with an object named "directory/"
		return "", false
	}
	entry := backend.Entry{Name: name, Type: backend.TypeDir}
	if isDir {
		p.lastDir = name
	} else {
		entry.Type, entry.Info = backend.TypeFile, &backend.Info{Size: object.Size, ModTime: object.LastModified}
	}
	if len(p.page.Entries) == maxPage {
		p.page.Complete = false
		p.flush()
	}
	p.page.Entries = append(p.page.Entries, entry)
	return name, isDir
}

func (p *pager) flush() {
	if len(p.page.Entries) > 0 {
		p.send(p.page, nil)
		p.page.Entries = nil
	}
}

// eachObject visits the paths that start with prefix, and after a failure goes on
// from the last. It takes no slot, since whoever reads the listing may need them all.
func (b *Backend) eachObject(ctx context.Context, prefix string, recursive bool, visit func(path string, object *minio.ObjectInfo)) (err error) {
	var last string
	for done := false; !done && err == nil; {
		err = b.retry(ctx, func() error {
			opts := minio.ListObjectsOptions{Prefix: b.key(prefix), Recursive: recursive, StartAfter: last}
			for object := range b.client.ListObjectsIter(ctx, b.url.Bucket, opts) {
				if object.Err != nil && last != opts.StartAfter {
					return nil // only attempts that bring nothing count towards the limit
				} else if object.Err != nil {
					return object.Err
				}
				// A page has its directories after its files, and a directory comes again after its own name.
				if path, ok := strings.CutPrefix(object.Key, b.key("")); ok && object.Key != opts.StartAfter {
					last = max(last, object.Key)
					visit(path, &object)
				}
			}
			done = true
			return ctx.Err() // minio-go ends a cancelled listing as if it were whole
		})
	}
	return b.explain("list", prefix, err)
}
