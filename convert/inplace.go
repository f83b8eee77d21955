package convert

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// InPlace gives a store another layout by renaming its files. Where the back
// end cannot rename, each file is copied and then removed. If a conversion
// is unfinished, converting to the layout that it came from is [Undo].
func InPlace(ctx context.Context, b backend.Backend, opts Options) (Result, error) {
	if pending, err := Unfinished(ctx, b); err == nil && pending.Reverses(opts.To) {
		return Undo(ctx, b, opts)
	}
	return runJob(ctx, b, b, opts, (*job).inPlace)
}

func (j *job) inPlace(ctx context.Context) error {
	if err := j.loadPlan(ctx, ""); err != nil {
		return err
	}
	sameLayout := false
	if !j.resumed {
		marked, err := j.identifySource(ctx)
		if err != nil {
			return err
		}
		sameLayout = marked && j.plan.From == j.plan.To && len(j.Roots) == 0
	}
	if err := maintenance.RunSteps(ctx, j.checkCodecTable, j.recoverTarget, j.survey); err != nil {
		return err
	}
	if sameLayout && !j.anyMisplaced {
		j.removeLeftovers(ctx) // an earlier run may have been cut off at its very end
		return j.commit(ctx)
	}
	return maintenance.RunSteps(ctx, j.learnCodecs, j.finishPlan, j.checkSpace, j.begin, j.renameAll, j.trimCodecs, j.finish)
}

func (j *job) renameAll(ctx context.Context) error {
	phase := "convert"
	return maintenance.RepeatUntilUnchanged(j.target, func() (bool, error) {
		changed, err := j.renamePass(ctx, phase)
		phase = "check"
		// On a full disk, the files that do go back empty some directories, which makes room for more.
		for retry := true; retry && j.undoing && backend.NoSpace(err); retry = changed {
			if err := j.prune(ctx, j.isOnlyOldShard); err != nil {
				return false, err
			}
			changed, err = j.renamePass(ctx, phase)
		}
		return changed, err
	})
}

// renamePass, in an undo, goes on past files that there is no space for, and fails at the end.
func (j *job) renamePass(ctx context.Context, phase string) (changed bool, err error) {
	var (
		anyMoved atomic.Bool
		noSpace  atomic.Pointer[error]
	)
	err = j.walk(ctx, phase, 0, func(ctx context.Context, f *file) error {
		switch moved, err := j.rename(ctx, f); {
		case moved:
			anyMoved.Store(true)
		case errors.Is(err, backend.ErrAlias), errors.Is(err, backend.ErrNotFound): // it is seen through a link too
			*f = file{path: f.path}
		case j.undoing && backend.NoSpace(err):
			noSpace.Store(&err)
		default:
			return err
		}
		return nil
	})
	if full := noSpace.Load(); err == nil && full != nil {
		err = *full
	}
	return anyMoved.Load(), err
}

// rename gives up a file's old name last, so that a block without it has all its new ones.
func (j *job) rename(ctx context.Context, f *file) (moved bool, err error) {
	if len(f.names) == 0 {
		return false, nil
	}
	if err := j.codecs.Record(ctx, f.codecs...); err != nil {
		return false, err
	}
	last := max(slices.Index(f.names, f.path), 0)
	for i, name := range f.names {
		if i == last {
			continue
		}
		if err := j.mover.Add(ctx, j.target, f.path, name); err != nil && !errors.Is(err, backend.ErrExists) {
			return false, err
		}
	}
	if f.names[last] == f.path {
		return false, nil
	}
	err = j.mover.Move(ctx, f.path, f.names[last], f.cid)
	return err == nil, err
}
