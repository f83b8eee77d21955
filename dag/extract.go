package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/outfile"
)

// maxDepth limits how deep directories nest, since each level is held open.
const maxDepth = 512

var (
	// ErrIncomplete ends an extraction that has left something out.
	ErrIncomplete = errors.New("not everything was extracted")
	// ErrUnsafeName reports an entry whose name is not that of one file in its directory.
	ErrUnsafeName = errors.New("unsafe name")
)

// ExtractOptions configures [Extract].
type ExtractOptions struct {
	// Overwrite replaces files and symbolic links that are in the way, but never directories.
	Overwrite bool
	// Problem, if set, is told of each thing left out, on the caller's goroutine.
	// The error matches [fs.ErrExist] or [ErrUnsafeName], is a [*BlockError], or
	// is the file system's refusal of that one entry.
	Problem func(path string, err error)
	// Progress counts bytes written.
	Progress Progress
}

// Extract writes a UnixFS file, directory or symbolic link to the path target. A
// directory that is already there is merged with. Nothing is written outside the
// target, or through a symbolic link. A file gets its name only once it is whole
// and durable, and all names are durable when Extract returns.
//
// It goes on past missing and damaged blocks, and then fails with [ErrIncomplete].
// A file that has gaps is kept with zeros in them, under its name plus ".partial".
func Extract(ctx context.Context, store *flatfs.Store, root cid.Cid, target string, opts ExtractOptions) error {
	if target == "" {
		return errors.New("the path to extract to is empty")
	}
	top, err := loadNode(ctx, store, root)
	if err != nil {
		return err
	}
	defer top.close()
	if top.isDir() {
		if err := checkEntryCount(ctx, store, root); err != nil {
			return err
		}
	}
	e := &extraction{content: newContentReader(store), ExtractOptions: opts}
	first, err := e.start(ctx, top, target)
	if err == nil {
		err = links.Traversal[entry, node]{
			Workers: parallelism(store),
			NoLoad:  entry.isEnd,
			Load:    func(ctx context.Context, item entry) (node, error) { return e.content.load(ctx, item.cid) },
			Visit:   func(item entry, n node, err error) ([]entry, error) { return e.visit(ctx, item, n, err) },
			Release: node.close,
		}.Run(ctx, first)
	}
	// The files that are whole are kept, whatever has stopped the rest.
	for _, dir := range e.open {
		dir.files.ModTime = time.Time{} // an unfinished directory does not get its time
		e.batch.AddDir(dir.files)
	}
	if err = cmp.Or(err, e.batch.Commit()); err == nil && e.incomplete {
		return ErrIncomplete
	}
	return err
}

type extraction struct {
	ExtractOptions
	content *contentReader
	// open is the path from the target to the directory being filled.
	open       []*outputDir
	batch      outfile.Batch
	incomplete bool
}

func (e *extraction) problem(path string, err error) {
	e.incomplete = true
	if e.Problem != nil {
		e.Problem(path, err)
	}
}

// start makes the target, and returns the steps that fill it.
func (e *extraction) start(ctx context.Context, top node, target string) ([]entry, error) {
	if info, err := os.Lstat(target); err == nil && info.IsDir() {
		if !top.isDir() {
			return nil, fmt.Errorf("%s is a folder; give the path of the file to create", target)
		}
		dir, err := openOutputDir(target)
		if err != nil {
			return nil, err
		}
		return e.enter(dir, top), nil
	}
	parentPath, name := filepath.Split(strings.TrimRight(filepath.FromSlash(target), string(os.PathSeparator)))
	parentPath = cmp.Or(parentPath, ".")
	if err := outfile.MkdirAll(parentPath); err != nil {
		return nil, err
	}
	parent, err := openOutputDir(parentPath)
	if err != nil {
		return nil, err
	}
	e.open = append(e.open, parent)
	return e.create(ctx, parent, name, top)
}

func (e *extraction) enter(dir *outputDir, n node) []entry {
	e.open = append(e.open, dir)
	return append(n.entries, entry{})
}

// visit handles the next entry of the innermost open directory.
func (e *extraction) visit(ctx context.Context, item entry, n node, loadErr error) ([]entry, error) {
	if e.batch.Full() {
		if err := e.batch.Commit(); err != nil {
			return nil, err
		}
	}
	dir := e.open[len(e.open)-1]
	switch {
	case item.isEnd():
		e.open = e.open[:len(e.open)-1]
		e.batch.AddDir(dir.files)
		return nil, nil
	case loadErr != nil && !unreadable(loadErr):
		return nil, loadErr
	case item.isShard && n.kind == kindShard:
		return n.entries, e.content.charge(item.cid, n, 0)
	case item.isShard:
		cause := cmp.Or(loadErr, links.Wrap(item.cid, fmt.Errorf("%w: its parent says that it is a shard", ErrMalformed)))
		e.problem(dir.path, fmt.Errorf("some entries are lost: %w", cause))
		return nil, e.content.charge(item.cid, n, 0)
	}
	if err := dir.reserve(item.name); err != nil {
		e.problem(dir.path, err)
		return nil, e.content.charge(item.cid, n, 0)
	}
	if err := e.content.charge(item.cid, n, budgetPerEntry); err != nil {
		return nil, err
	}
	if loadErr != nil {
		e.problem(dir.pathOf(item.name), loadErr)
		return nil, nil
	}
	return e.create(ctx, dir, item.name, n)
}

// create makes one entry. It fails only where going on would be useless.
func (e *extraction) create(ctx context.Context, parent *outputDir, name string, n node) ([]entry, error) {
	var refusal error
	switch {
	case n.kind == kindFile:
		return nil, e.createFile(ctx, parent, name, n)
	case n.kind == kindSymlink:
		refusal = parent.symlink(name, n.target(), e.Overwrite)
	case len(e.open) > maxDepth:
		refusal = fmt.Errorf("it is more than %d folders deep", maxDepth)
	default:
		var dir *outputDir
		if dir, refusal = parent.subdir(name, n, e.Overwrite); refusal == nil {
			return e.enter(dir, n), nil
		}
	}
	if refusal != nil {
		e.problem(parent.pathOf(name), outfile.Cause(refusal))
	}
	return nil, nil
}

func (e *extraction) createFile(ctx context.Context, parent *outputDir, name string, n node) error {
	path := parent.pathOf(name)
	file, err := parent.file(name, n, e.Overwrite)
	if errors.Is(err, fs.ErrExist) { // a file that is there counts as output
		e.content.budget += n.blockSize
	}
	if err != nil {
		e.problem(path, outfile.Cause(err))
		return nil
	}
	out := &outputFile{file: file, progress: e.Progress}
	if err := e.fill(ctx, out, n, path); err != nil {
		file.Discard()
		return fmt.Errorf("%s: %w", path, outfile.Cause(err))
	}
	if out.hasGaps && out.written == 0 { // nothing of it is left
		file.Discard()
		return nil
	}
	replace := e.Overwrite
	if out.hasGaps {
		name += partialSuffix
		replace = replace && !parent.names[name] // never another entry of the same directory
	}
	if !n.modTime.IsZero() {
		file.SetTime(n.modTime)
	}
	e.batch.Add(file, out.written, name, replace, func(err error) { e.problem(parent.pathOf(name), outfile.Cause(err)) })
	return nil
}

// fill writes a file's content, and leaves zeros where blocks are missing or damaged.
func (e *extraction) fill(ctx context.Context, out *outputFile, n node, path string) error {
	reported := map[cid.Cid]bool{}
	err := e.content.copyFile(ctx, n, out, func(offset, size int64, err error) error {
		if !unreadable(err) {
			return err
		}
		if block, _ := errors.AsType[*BlockError](err); !reported[block.CID] {
			reported[block.CID] = true
			e.problem(path, fmt.Errorf("%d bytes are lost at byte %d: %w", size, offset, err))
		}
		out.hasGaps, out.offset = true, offset+size
		return nil
	})
	if err == nil && out.hasGaps && out.written > 0 {
		return out.file.Truncate(n.size) // for a gap at the end
	}
	return err
}
