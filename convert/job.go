package convert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// job is one run of a conversion, in either direction.
type job struct {
	Options
	from           flatfs.Layout
	source, target backend.Backend
	mover          *maintenance.Mover
	plan           plan
	// resumed says that an earlier run wrote the plan.
	resumed bool
	// undoing says that from and To are the plan's, the other way round.
	undoing bool
	// oldNames has the plan's Names by multihash, when undoing.
	oldNames map[string][]string
	// codecs is the target's table. A codec is recorded before the first name that has it.
	codecs *layout.CodecTable

	mu    sync.Mutex // guards the rest, the calls of Note, and additions to the plan
	tally Result
	// anyMisplaced is set once a block has been found out of place.
	anyMisplaced bool
	// newDirs have a file under its new name, or will.
	newDirs map[string]bool
}

// runJob makes a job, runs it, and returns what it has counted.
func runJob(ctx context.Context, source, target backend.Backend, opts Options, run func(*job, context.Context) error) (Result, error) {
	if len(opts.Roots) > 0 && opts.To.Format != flatfs.CASL {
		return Result{}, errors.New("roots give blocks their CASL names, and are of no use for FlatFS")
	}
	j := &job{Options: opts, source: source, target: target, codecs: layout.NewCodecTable(target)}
	j.mover = &maintenance.Mover{Backend: target, OnSetAside: func(path, aside string) { j.note(path, "was in a block's way, and is now "+aside) }}
	err := run(j, ctx)
	return j.tally, err
}

// identifySource also says whether the source has a marker.
func (j *job) identifySource(ctx context.Context) (marked bool, err error) {
	id, err := layout.Identify(ctx, j.source, j.Fallback)
	switch {
	case err != nil:
	case id.Layout.Format == "":
		err = fmt.Errorf("%s has no marker, and no file there is named like a block", j.source.Location(""))
	case id.Other.Format != "":
		err = fmt.Errorf("%s: %w: it has two markers; run `casl repair` first", j.source.Location(""), flatfs.ErrMixedLayouts)
	}
	j.from, j.plan.From = id.Layout, describe(id.Layout)
	return id.Marked, err
}

// recoverTarget finishes recovery from a power cut, before any file gets another name.
func (j *job) recoverTarget(ctx context.Context) error {
	layouts := []flatfs.Layout{j.To}
	if j.plan.inPlace() {
		layouts = append(layouts, j.from)
	}
	local := j.target.Traits().Local
	if err := layout.StartRecovery(j.target, layouts...); err != nil || local == nil {
		return err
	}
	// If a directory that we may not read is a shard, the walks stop at it.
	if err := local.WaitRecovery(ctx); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// checkCodecTable comes before any change, since a damaged table would stop a conversion in both directions.
func (j *job) checkCodecTable(ctx context.Context) error {
	if j.To.Format != flatfs.CASL || j.resumed {
		return nil
	}
	err := layout.CheckCodecFiles(ctx, j.target)
	if errors.Is(err, flatfs.ErrBadMarker) {
		return fmt.Errorf("%w; run `casl repair` first, or remove %s if the store is not CASL yet", err, layout.CodecDir)
	}
	return err
}

// trimCodecs keeps a source with very many codecs from slowing the target.
func (j *job) trimCodecs(ctx context.Context) error {
	_, err := maintenance.TrimCodecs(ctx, j.mover, j.To, func(_ cid.Cid, from, to string) {
		j.note(from, "is named "+to+", as the store has too many codecs")
	})
	return err
}

// survey names the files that will not be converted, and refuses keys that would be lost.
func (j *job) survey(ctx context.Context) error {
	back := j.plan.back().Format
	err := j.walk(ctx, "survey", 0, func(_ context.Context, f *file) error {
		j.planUndoOf(f, back)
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

// walk visits the source's files, and counts them afresh as visit leaves them.
func (j *job) walk(ctx context.Context, phase string, workers int, visit func(context.Context, *file) error) error {
	total := j.tally.Blocks + j.tally.Strays + j.tally.Unnamed // which spares the progress bar a listing
	j.tally = Result{From: j.from, To: j.To, Resumed: j.resumed, Undone: j.undoing, Unwalked: j.plan.Unwalked}
	j.newDirs = map[string]bool{}
	visitEntry := func(ctx context.Context, path string, entry backend.Entry) error {
		f, err := j.classify(ctx, path, entry)
		if err == nil {
			err = visit(ctx, &f)
			j.count(f)
		}
		return err
	}
	return maintenance.Walker{
		Backend: j.source, Workers: workers, Progress: j.Progress, Phase: phase, Total: total,
		OnDirError: func(dir string, err error) error {
			if maintenance.MayBeShard(dir, j.from, j.To) {
				return err
			}
			return visitEntry(ctx, dir, backend.Entry{Type: backend.TypeDir})
		},
	}.Walk(ctx, visitEntry)
}

func (j *job) count(f file) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.anyMisplaced = j.anyMisplaced || f.misplaced
	for _, name := range f.names {
		j.newDirs[path.Dir(name)] = true
	}
	switch {
	case f.unnamed:
		j.tally.Unnamed++
	case len(f.names) == 0:
		j.tally.Strays++
	case !f.uncounted:
		j.tally.Blocks++
		if f.codecUnknown {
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
