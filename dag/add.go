package dag

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/infile"
)

// ErrChanged reports a file that was written to while it was being added.
var ErrChanged = infile.ErrChanged

// AddOptions configures [Add] and [AddReader]. The zero value is Kubo's default.
type AddOptions struct {
	// Chunker is as in `ipfs add --chunker`: size-BYTES, buzhash, rabin,
	// rabin-AVG or rabin-MIN-AVG-MAX. The default is size-262144.
	Chunker string
	// Progress counts bytes read.
	Progress Progress
	// SkippedStore, if set, is told where the store's own directory was left out.
	SkippedStore func(path string)
}

// Add stores a file, directory or symbolic link as UnixFS, and returns once it is
// durable. The root is that of `ipfs add -r --hidden --cid-version=1`. Links are
// stored and not followed. A directory that holds the store is stored without it.
// A file that changes while it is being read fails with [ErrChanged].
func Add(ctx context.Context, store *flatfs.Store, path string, opts AddOptions) (cid.Cid, error) {
	return build(ctx, store, opts, func(b *builder) (ipld.Link, error) {
		info, err := os.Lstat(path)
		if err != nil {
			return ipld.Link{}, err
		}
		tree := treeAdder{builder: b, skippedStore: opts.SkippedStore}
		if local := store.Backend().Traits().Local; local != nil {
			tree.storeDir, _ = os.Stat(local.Dir()) // nil if it has none
		}
		if os.SameFile(info, tree.storeDir) {
			return ipld.Link{}, fmt.Errorf("%s is the store itself", path)
		}
		return tree.addAll(ctx, path, info.Mode().Type()&^fs.ModeNamedPipe)
	})
}

// AddReader is [Add] for one file's bytes.
func AddReader(ctx context.Context, store *flatfs.Store, r io.Reader, opts AddOptions) (cid.Cid, error) {
	return build(ctx, store, opts, func(b *builder) (ipld.Link, error) { return b.file(ctx, infile.Watch(r)) })
}

func build(ctx context.Context, store *flatfs.Store, opts AddOptions, add func(*builder) (ipld.Link, error)) (cid.Cid, error) {
	if err := CheckChunker(opts.Chunker); err != nil {
		return cid.Undef, err
	}
	b := &builder{writer: newWriter(ctx, store), chunker: opts.Chunker, progress: opts.Progress}
	defer b.close()
	root, err := add(b)
	if err == nil {
		err = b.commit()
	}
	if err != nil {
		return cid.Undef, err
	}
	return root.Cid, nil
}

// treeAdder lists directories on one goroutine and stores files on others. Whoever
// stores a directory's last entry stores the directory.
type treeAdder struct {
	*builder
	storeDir     fs.FileInfo
	skippedStore func(string)
	files        chan pendingFile
}

type pendingDir struct {
	place   slot
	entries []stored
	// waiting counts the entries that have no CID yet, and 1 until all are listed.
	waiting atomic.Int64
}

// slot is where a link goes. The root's has no directory.
type slot struct {
	dir   *pendingDir
	entry *stored
}

type pendingFile struct {
	place slot
	path  string
}

func (t *treeAdder) addAll(ctx context.Context, path string, kind fs.FileMode) (ipld.Link, error) {
	group, running := errgroup.WithContext(ctx)
	t.files = make(chan pendingFile, 256)
	for range hashers() {
		group.Go(func() error {
			for file := range t.files {
				if err := t.addFile(running, file); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var root stored
	group.Go(func() error {
		defer close(t.files)
		return t.add(running, slot{entry: &root}, path, kind)
	})
	err := group.Wait()
	return root.Link, err
}

func (t *treeAdder) add(ctx context.Context, place slot, path string, kind fs.FileMode) error {
	switch kind {
	case 0:
		select {
		case t.files <- pendingFile{place, path}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	case fs.ModeDir:
		return t.addDir(ctx, place, path)
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		link, err := t.symlink(ctx, target)
		if err != nil {
			return err
		}
		return t.fill(ctx, place, link)
	}
	return fmt.Errorf("%s is a pipe, socket or device, which UnixFS cannot hold", path)
}

func (t *treeAdder) addFile(ctx context.Context, pending pendingFile) error {
	file, err := infile.Open(pending.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	link, err := t.file(ctx, file)
	if err != nil {
		return err
	}
	return t.fill(ctx, pending.place, link)
}

func (t *treeAdder) addDir(ctx context.Context, place slot, path string) error {
	listing, err := os.ReadDir(path)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if !os.IsPathSeparator(path[len(path)-1]) {
		path += string(os.PathSeparator) // not filepath.Join, which misreads link/..
	}
	// The entries never move, as the slice has room for all.
	dir := &pendingDir{place: place, entries: make([]stored, 0, len(listing))}
	dir.waiting.Store(1)
	for _, entry := range listing {
		if t.isStore(entry) {
			if t.skippedStore != nil {
				t.skippedStore(path + entry.Name())
			}
			continue
		}
		dir.entries = append(dir.entries, stored{Link: ipld.Link{Name: entry.Name()}})
		dir.waiting.Add(1)
		if err := t.add(ctx, slot{dir, &dir.entries[len(dir.entries)-1]}, path+entry.Name(), entry.Type()); err != nil {
			return err
		}
	}
	return t.release(ctx, dir)
}

func (t *treeAdder) isStore(entry fs.DirEntry) bool {
	if !entry.IsDir() || t.storeDir == nil {
		return false
	}
	info, err := entry.Info()
	return err == nil && os.SameFile(info, t.storeDir)
}

func (t *treeAdder) fill(ctx context.Context, place slot, link ipld.Link) error {
	place.entry.Cid, place.entry.Size = link.Cid, link.Size
	return t.release(ctx, place.dir)
}

func (t *treeAdder) release(ctx context.Context, dir *pendingDir) error {
	if dir == nil || dir.waiting.Add(-1) > 0 {
		return nil
	}
	link, err := t.dir(ctx, dir.entries)
	if err != nil {
		return err
	}
	return t.fill(ctx, dir.place, link)
}
