package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
)

// maxPasses is far above the two that a store at rest needs.
const maxPasses = 10

// InPlace gives a store another layout by renaming its files. Where the back
// end cannot rename, each file is copied and then removed. If a conversion
// is unfinished, converting to the layout that it came from is [Undo].
func InPlace(ctx context.Context, b backend.Backend, opts Options) (Result, error) {
	if pending, err := Unfinished(ctx, b); err == nil && pending.Reverses(opts.To) {
		return Undo(ctx, b, opts)
	}
	j, err := newJob(b, b, opts)
	if err != nil {
		return Result{}, err
	}
	err = j.inPlace(ctx)
	return j.tally, err
}

func (j *job) inPlace(ctx context.Context) error {
	if err := j.resume(ctx, ""); err != nil {
		return err
	}
	done := false
	if !j.resumed {
		marked, err := j.identify(ctx)
		if err != nil {
			return err
		}
		done = marked && j.plan.From == j.plan.To && len(j.Roots) == 0
	}
	if err := j.run(ctx, j.settle, j.survey); err != nil {
		return err
	}
	if done && !j.anyAstray {
		j.tidy(ctx) // an earlier run may have been cut off at its very end
		return j.commit()
	}
	return j.run(ctx, j.learnCodecs, j.planWayBack, j.checkSpace, j.shut, j.renameAll, j.trimCodecs, j.reopen)
}

// renameAll ends with a pass that finds nothing to do, because some file
// systems leave names out of the listing of a folder that is changing.
func (j *job) renameAll(ctx context.Context) error {
	phase, pruned := "convert", false
	for passes := 0; passes < maxPasses; phase = "check" {
		changed, err := j.renamePass(ctx, phase)
		switch {
		case j.undoing && backend.NoSpace(err) && (changed || !pruned):
			// The files that did go back may have emptied directories, which makes room for more.
			if err := j.prune(ctx, j.isOnlyOldShard); err != nil {
				return err
			}
			pruned = true
		case err != nil || !changed:
			return err
		default:
			passes++
		}
	}
	return fmt.Errorf("%s: files keep appearing under their old names; stop what writes to the store, and run this again", j.target.Location(""))
}

// renamePass, in an undo, goes on past files that there is no space for, and fails at the end.
func (j *job) renamePass(ctx context.Context, phase string) (changed bool, err error) {
	var (
		anyMoved atomic.Bool
		noSpace  atomic.Pointer[error]
	)
	err = j.walk(ctx, phase, 0, func(ctx context.Context, f file) error {
		moved, err := j.rename(ctx, f)
		if moved {
			anyMoved.Store(true)
		}
		if errors.Is(err, backend.ErrAlias) || errors.Is(err, backend.ErrNotFound) { // seen through a link too
			f, err = file{path: f.path}, nil
		}
		j.count(f)
		if j.undoing && backend.NoSpace(err) {
			noSpace.Store(&err)
			return nil
		}
		return err
	})
	if full := noSpace.Load(); err == nil && full != nil {
		err = *full
	}
	return anyMoved.Load(), err
}

// rename gives up a file's old name last, so that a block without it has all its new ones.
func (j *job) rename(ctx context.Context, f file) (moved bool, err error) {
	if len(f.names) == 0 {
		return false, nil
	}
	if err := j.recordCodecs(ctx, f.codecs); err != nil {
		return false, err
	}
	last := max(slices.Index(f.names, f.path), 0)
	for i, name := range f.names {
		if i == last {
			continue
		}
		if err := j.shelf.Add(ctx, j.target, f.path, name); err != nil && !errors.Is(err, backend.ErrExists) {
			return false, err
		}
	}
	if f.names[last] == f.path {
		return false, nil
	}
	err = j.shelf.Move(ctx, f.path, f.names[last], f.cid)
	return err == nil, err
}
