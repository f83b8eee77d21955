package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// maxPasses is far above the two that a store at rest needs.
const maxPasses = 10

// InPlace gives a store another layout by renaming its files. Where the back
// end cannot rename, each file is copied and then removed.
func InPlace(ctx context.Context, b backend.Backend, opts Options) (Result, error) {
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
	if err := j.settle(ctx); err != nil {
		return err
	}
	if err := j.survey(ctx); err != nil {
		return err
	}
	if done && !j.anyAstray {
		return j.commit()
	}
	for _, step := range []func(context.Context) error{j.learnCodecs, j.shut, j.renameAll, j.trimCodecs, j.forgetCodecs, j.reopen} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// renameAll ends with a pass that finds nothing to do, because some file
// systems leave names out of the listing of a folder that is changing.
func (j *job) renameAll(ctx context.Context) error {
	phase := "convert"
	for range maxPasses {
		var changed atomic.Bool
		err := j.walk(ctx, phase, 0, func(ctx context.Context, f file) error {
			moved, err := j.rename(ctx, f)
			if moved {
				changed.Store(true)
			}
			if errors.Is(err, backend.ErrAlias) || errors.Is(err, backend.ErrNotFound) { // seen through a link too
				f, err = file{path: f.path}, nil
			}
			j.count(f)
			return err
		})
		if err != nil || !changed.Load() {
			return err
		}
		phase = "check"
	}
	return fmt.Errorf("%s: files keep appearing under their old names; stop what writes to the store, and run this again", j.target.Location(""))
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

// forgetCodecs leaves a FlatFS store as stock Kubo would have it. The last file
// goes first, since the next run counts them from 1.
func (j *job) forgetCodecs(ctx context.Context) error {
	var paths []string
	for j.To.Format == flatfs.FlatFS {
		path := flatfs.CodecFolder + "/" + strconv.Itoa(len(paths)+1)
		if _, err := j.target.Stat(ctx, path); err != nil {
			break
		}
		paths = append(paths, path)
	}
	for _, path := range slices.Backward(paths) {
		if err := j.target.Remove(ctx, []string{path}, backend.Soon); err != nil {
			return err
		}
	}
	return nil
}
