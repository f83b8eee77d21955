// Package convert changes a store's layout, in place or into another store. It
// reads FlatFS, CASL, Helia's stores and flat folders of files named by CID,
// with or without a marker, and writes FlatFS and CASL.
//
// A conversion may be cut off at any point. Running it again finishes it, and
// [Undo] reverses it. Until then the store that it writes has a
// [layout.ConvertingFile], which keeps package flatfs out, and no SHARDING, which
// keeps go-ds-flatfs out.
//
// The back ends come from [flatfs.OpenFolder] or the like, and are in no Store.
// Nothing else may use the one that is written: open it with
// [flatfs.Options.Exclusive], and hold the lock of its Kubo repo.
package convert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	pathpkg "path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// Progress hears how a long job is going: Start(phase, total) begins a phase,
// whose total is 0 if unknown, and Add(n) counts files from any goroutine.
type Progress = maintenance.Progress

// Options configures a conversion. Only To is needed.
type Options struct {
	To flatfs.Layout
	// Roots are walked to learn each block's codec, for its CASL name. Other
	// blocks whose names hold none become raw. A resumed conversion goes on with
	// what the first run learnt, and ignores Roots.
	Roots []cid.Cid
	// SkipVerify uploads blocks unchecked, for wrappers that encrypt or compress values.
	SkipVerify bool
	// Fallback is the source's layout where it has no marker and its names leave that open.
	Fallback flatfs.Layout
	// Commit runs when every block is in place, before the store opens again. It
	// is for records outside the store, and may run again after an interruption.
	Commit func() error
	// Note hears of each file that is not converted, one at a time.
	Note     func(path, what string)
	Progress Progress
}

// Result sums up a conversion, with the runs before it if it was resumed.
type Result struct {
	From, To flatfs.Layout
	Resumed  bool
	// Undone says that an unfinished conversion was reversed. To is then the layout that the store went back to.
	Undone bool
	// Blocks is the number of block files.
	Blocks int64
	// Named have their true codec in their CASL name, and Raw were called raw
	// for want of one. Both are 0 in FlatFS.
	Named, Raw int64
	// Unwalked is the number of nodes below the roots that are missing, damaged or of an unknown codec.
	Unwalked int64
	// Strays are no blocks, and Unnamed have a key that the new layout has no
	// name for. Both stay where they were. No conversion begins while there are Unnamed.
	Strays, Unnamed int64
}

// job is what both kinds of conversion share.
type job struct {
	Options
	from           flatfs.Layout
	plan           plan
	source, target backend.Backend
	shelf          *maintenance.Shelf
	codecs         *layout.CodecTable
	resumed        bool
	// undoing says that from and To are the plan's, the other way round.
	undoing bool
	// oldNames has the plan's Names by multihash, when undoing.
	oldNames map[string][]string
	// targetIsNew says that this run of [Into] found the target empty.
	targetIsNew bool
	// began is when the first run of Into did, by the target's clock.
	began time.Time
	// collisions counts the blocks for which the target has other bytes.
	collisions atomic.Int64

	mu    sync.Mutex // guards the rest, and the calls of Note
	tally Result
	// anyAstray is set once a block has been found out of place.
	anyAstray bool
	// filledDirs have a file under its new name, or will.
	filledDirs map[string]bool
	memo       memo
}

func newJob(source, target backend.Backend, opts Options) (*job, error) {
	if len(opts.Roots) > 0 && opts.To.Format != flatfs.CASL {
		return nil, errors.New("roots give blocks their CASL names, and are of no use for FlatFS")
	}
	j := &job{Options: opts, source: source, target: target, codecs: layout.NewCodecTable(target)}
	j.shelf = &maintenance.Shelf{Backend: target, SetAside: func(path, aside string) { j.note(path, "was in a block's way, and is now "+aside) }}
	return j, nil
}

func (j *job) run(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// identify finds the layout of the source.
func (j *job) identify(ctx context.Context) (marked bool, err error) {
	found, err := layout.Identify(ctx, j.source, j.Fallback)
	if err == nil && found.Layout.Format == "" {
		err = fmt.Errorf("%s has no marker, and no file there is named like a block", j.source.Location(""))
	}
	if err == nil && found.Other.Format != "" {
		err = fmt.Errorf("%s: %w: it has two markers; run `casl repair` first", j.source.Location(""), flatfs.ErrMixedLayouts)
	}
	j.from, j.plan.From = found.Layout, describe(found.Layout)
	return found.Marked, err
}

// settle finishes recovery from a power cut, before any file gets another name.
func (j *job) settle(ctx context.Context) error {
	layouts := []flatfs.Layout{j.To}
	if j.plan.Source == "" { // in place
		layouts = append(layouts, j.from)
	}
	if err := layout.StartRecovery(j.target, layouts...); err != nil {
		return err
	}
	// If a folder that we may not read is a shard, the survey stops at it.
	if err := maintenance.WaitRecovery(ctx, j.target); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// walk visits the source, and counts afresh.
func (j *job) walk(ctx context.Context, phase string, workers int, visit func(context.Context, file) error) error {
	// An earlier walk's count of the files saves one for the progress bar.
	total := j.tally.Blocks + j.tally.Strays + j.tally.Unnamed
	j.tally = Result{From: j.from, To: j.To, Resumed: j.resumed, Undone: j.undoing, Unwalked: j.plan.Unwalked}
	j.filledDirs = map[string]bool{}
	walker := maintenance.Walker{Backend: j.source, Workers: workers, Progress: j.Progress, Phase: phase, Total: total}
	walker.Unlisted = func(folder string, err error) error {
		if j.couldBeShard(folder) {
			return err
		}
		return visit(ctx, file{path: folder})
	}
	return walker.EachEntry(ctx, func(ctx context.Context, path string, entry backend.Entry) error {
		if entry.Type != backend.TypeFile {
			return visit(ctx, file{path: path})
		}
		f, err := j.classify(ctx, path)
		if err != nil {
			return err
		}
		if f.astray && !j.couldBeShard(pathpkg.Dir(path)) && maintenance.Outside(j.source, j.from, path) {
			f = file{path: path}
		}
		f.info = entry.Info
		return visit(ctx, f)
	})
}

func (j *job) couldBeShard(folder string) bool {
	return j.To.Shard != nil && len(folder) == j.To.Shard.Len() || j.from.Shard != nil && len(folder) == j.from.Shard.Len()
}

func (j *job) count(f file) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.anyAstray = j.anyAstray || f.astray
	for _, name := range f.names {
		j.filledDirs[pathpkg.Dir(name)] = true
	}
	switch {
	case f.unnamed:
		j.tally.Unnamed++
	case len(f.names) == 0:
		j.tally.Strays++
	case !f.second:
		j.tally.Blocks++
		if f.guessed {
			j.tally.Raw++
		} else if j.To.Format == flatfs.CASL {
			j.tally.Named++
		}
	}
}

func (j *job) note(path, what string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.Note != nil {
		j.Note(path, what)
	}
}

// survey finds what would stop the job, before anything changes.
func (j *job) survey(ctx context.Context) error {
	err := j.walk(ctx, "survey", 0, func(_ context.Context, f file) error {
		j.count(f)
		j.remember(f)
		if f.unnamed {
			j.note(f.path, "has a key that the new layout has no name for")
		} else if len(f.names) == 0 {
			j.note(f.path, "is no block, and is not converted")
		}
		return nil
	})
	if err == nil && j.tally.Unnamed > 0 && !j.resumed { // no lookup would find them afterwards
		return fmt.Errorf("%s: %w: the layout %s has no names for %d of its keys; move their files out of the store, or keep its format",
			j.source.Location(""), flatfs.ErrInvalidKey, j.To, j.tally.Unnamed)
	}
	return err
}

func (j *job) recordCodecs(ctx context.Context, codecs []uint64) error {
	return j.codecs.Record(ctx, codecs...)
}

func (j *job) commit() error {
	if j.Commit == nil {
		return nil
	}
	return j.Commit()
}
