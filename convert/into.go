package convert

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/owner"
)

// copiers is how many copies share a flush.
const copiers = 32

// Into gives target every block of source, which it does not change: as hard
// links on one file system, and otherwise as copies. The target must be empty,
// or a store of the layout opts.To, which keeps the blocks that it has.
//
// A remote target never gets a block that does not match its hash. If there are
// any that it has no healthy copy of, Into copies the rest, and fails unfinished
// with [flatfs.ErrCorrupt]. If the target has other bytes for a block with a weak
// hash, it keeps them, and Into finishes and then fails with [flatfs.ErrCollision].
func Into(ctx context.Context, source, target backend.Backend, opts Options) (Result, error) {
	j, err := newJob(source, target, opts)
	if err != nil {
		return Result{}, err
	}
	err = j.into(ctx)
	return j.tally, err
}

func (j *job) into(ctx context.Context) error {
	if j.source.Location("") == j.target.Location("") {
		return fmt.Errorf("%s is both the source and the destination", j.source.Location(""))
	}
	if temp := j.source.Location(".temp"); strings.HasPrefix(j.target.Location("")+string(filepath.Separator), temp+string(filepath.Separator)) {
		return fmt.Errorf("the destination is in %s, which Kubo empties", temp)
	}
	if err := j.resume(ctx, j.source.Location("")); err != nil {
		return err
	}
	_, err := j.identify(ctx)
	var present flatfs.Detection
	if err == nil && !j.resumed {
		present, err = j.checkTarget(ctx)
	}
	if err == nil {
		err = layout.StartRecovery(j.source, j.from)
	}
	if err != nil {
		return err
	}
	first, second := j.settle, j.shut
	if present.Empty { // settling saves the usage, and a run that stopped there would leave it not empty
		first, second = second, first
	}
	if err := j.run(ctx, j.survey, j.learnCodecs, j.checkSpace, first, second); err != nil {
		return err
	}
	j.targetIsNew = present.Empty
	planFile, err := j.target.Stat(ctx, layout.ConvertingFile)
	if err != nil {
		return err
	}
	j.began = planFile.ModTime
	if err := j.run(ctx, j.copyAll, j.trimCodecs, j.reopen); err != nil {
		return err
	}
	if n := j.collisions.Load(); n > 0 {
		return fmt.Errorf("%w: %d in %s were not copied; the rest were", flatfs.ErrCollision, n, j.source.Location(""))
	}
	return nil
}

func (j *job) copyAll(ctx context.Context) error {
	var damaged atomic.Int64
	err := j.walk(ctx, "copy", max(copiers, j.target.Traits().Workers()), func(ctx context.Context, f file) error {
		err := j.copy(ctx, f)
		if errors.Is(err, flatfs.ErrCollision) {
			j.collisions.Add(1)
			j.note(f.path, "differs from the destination's block with the same hash, and is not copied")
			return nil
		}
		if errors.Is(err, flatfs.ErrMismatch) {
			damaged.Add(1)
			j.note(f.path, "does not match its hash, and is not uploaded")
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if n := damaged.Load(); n > 0 { // without them, readers would see only part of the store
		return fmt.Errorf("%w: %d in %s; the rest are uploaded, so restore those with `casl repair --from`, or give them up with `casl repair --drop`, and run this again",
			flatfs.ErrCorrupt, n, j.source.Location(""))
	}
	return nil
}

func (j *job) checkTarget(ctx context.Context) (flatfs.Detection, error) {
	present, err := flatfs.Detect(ctx, j.target)
	switch place := j.target.Location(""); {
	case err != nil:
	case present.Empty:
		// Whoever needs the source's blocks may be about to use the copy.
		kind, _ := kuborepo.Owner(ctx, j.source)
		err = owner.Begin(ctx, j.target, kind)
	case present.Layout.Format == "":
		err = fmt.Errorf("%s holds other files; the destination must be empty, or a store", place)
	case !present.Layout.Equal(j.To):
		err = fmt.Errorf("%s: %w: the store there is %s, not %s", place, flatfs.ErrWrongLayout, present.Layout, j.To)
	default:
		err = j.recordCodecs(ctx, present.Codecs) // of a plain tree, which is going to get a marker
	}
	return present, err
}

func (j *job) copy(ctx context.Context, f file) error {
	if err := j.checkCollision(ctx, f); err != nil && !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	if err := j.recordCodecs(ctx, f.codecs); err != nil {
		return err
	}
	for _, name := range f.names {
		var err error
		if j.target.Traits().Local == nil {
			err = j.upload(ctx, f, name)
		} else {
			err = j.shelf.Add(ctx, j.source, f.path, name)
		}
		if errors.Is(err, backend.ErrExists) {
			err = j.improve(ctx, f, name)
		}
		// A hard link keeps its age, and the store that it joins may be collected.
		if tidier := j.target.Traits().Local; tidier != nil && err == nil && !j.targetIsNew {
			err = tidier.Touch(ctx, name)
		}
		if errors.Is(err, backend.ErrNotFound) { // deleted since it was listed
			return nil
		} else if err != nil {
			return err
		}
	}
	j.count(f)
	return nil
}

// improve replaces a file of the target's that is damaged where the source's is
// not, or that holds an older value of a key that is no multihash.
func (j *job) improve(ctx context.Context, f file, name string) error {
	if !f.cid.Defined() {
		return blockcheck.Copy(ctx, j.source, f.path, j.target, name, cid.Undef)
	}
	if _, err := blockcheck.MatchFile(ctx, j.target, name, f.cid); !errors.Is(err, flatfs.ErrMismatch) {
		return blockcheck.ReadFailure(err)
	}
	if _, err := blockcheck.MatchFile(ctx, j.source, f.path, f.cid); err != nil {
		return blockcheck.ReadFailure(err)
	}
	if _, err := j.shelf.Preserve(ctx, name); err != nil {
		return err
	}
	return blockcheck.Copy(ctx, j.source, f.path, j.target, name, f.cid)
}
