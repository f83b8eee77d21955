package dag

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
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
	fileJobs     chan func() error
}

func (t *treeAdder) addAll(ctx context.Context, path string, kind fs.FileMode) (ipld.Link, error) {
	group, running := errgroup.WithContext(ctx)
	t.fileJobs = make(chan func() error, 256)
	for range hashers() {
		group.Go(func() error {
			for job := range t.fileJobs {
				if err := job(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var root ipld.Link
	group.Go(func() error {
		defer close(t.fileJobs)
		return t.add(running, path, kind, func(link ipld.Link) error {
			root = link
			return nil
		})
	})
	err := group.Wait()
	return root, err
}

// add stores what is at path and then calls done, perhaps later and on another goroutine.
func (t *treeAdder) add(ctx context.Context, path string, kind fs.FileMode, done func(ipld.Link) error) error {
	switch kind {
	case 0:
		select {
		case t.fileJobs <- func() error { return t.addFile(ctx, path, done) }:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	case fs.ModeDir:
		return t.addDir(ctx, path, done)
	case fs.ModeSymlink:
		link, err := t.symlink(ctx, path)
		if err != nil {
			return err
		}
		return done(link)
	}
	return fmt.Errorf("%s is a pipe, socket or device, which UnixFS cannot hold", path)
}

func (t *treeAdder) addFile(ctx context.Context, path string, done func(ipld.Link) error) error {
	file, err := infile.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	link, err := t.file(ctx, file)
	if err != nil {
		return err
	}
	return done(link)
}

func (t *treeAdder) addDir(ctx context.Context, path string, done func(ipld.Link) error) error {
	listing, err := os.ReadDir(path)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if !os.IsPathSeparator(path[len(path)-1]) {
		path += string(os.PathSeparator) // not filepath.Join, which misreads link/..
	}
	listing = slices.DeleteFunc(listing, func(entry fs.DirEntry) bool { return t.skipsAsStore(path, entry) })
	entries := make([]stored, len(listing))
	// The listing counts as a step too, so that an empty directory is stored.
	var stepsDone atomic.Int64
	finishStep := func() error {
		if stepsDone.Add(1) <= int64(len(entries)) {
			return nil
		}
		link, err := t.dir(ctx, entries)
		if err != nil {
			return err
		}
		return done(link)
	}
	for i, entry := range listing {
		if err := t.add(ctx, path+entry.Name(), entry.Type(), func(link ipld.Link) error {
			entries[i].Link = ipld.Link{Name: entry.Name(), Size: link.Size, Cid: link.Cid}
			return finishStep()
		}); err != nil {
			return err
		}
	}
	return finishStep()
}

// skipsAsStore reports whether an entry of dir is the store, and tells the caller of Add if so.
func (t *treeAdder) skipsAsStore(dir string, entry fs.DirEntry) bool {
	if !entry.IsDir() || t.storeDir == nil {
		return false
	}
	info, err := entry.Info()
	isStore := err == nil && os.SameFile(info, t.storeDir)
	if isStore && t.skippedStore != nil {
		t.skippedStore(dir + entry.Name())
	}
	return isStore
}
