package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// An undo must work on a full disk, so it allocates nothing that it can avoid. The
// old directories and codec files are still there, the old marker has a spare copy,
// and the plan has what the new names do not tell about the old ones.

// ErrNothingToUndo reports a store that has no unfinished conversion.
var ErrNothingToUndo = errors.New("no conversion is unfinished")

// Pending describes an unfinished conversion.
type Pending struct {
	From, To flatfs.Layout
	// Source is the location that the blocks come from, or empty if they are converted in place.
	Source string
	// Back is the layout that [Undo] leaves.
	Back flatfs.Layout
}

// Reverses says whether converting in place to the layout takes the conversion back.
func (p Pending) Reverses(to flatfs.Layout) bool {
	_, err := to.Normalize()
	return err == nil && p.Source == "" && to.Equal(p.Back) && !to.Equal(p.To)
}

// Unfinished describes the conversion that keeps a store from opening, or fails with [ErrNothingToUndo].
func Unfinished(ctx context.Context, b backend.Backend) (Pending, error) {
	p, err := readPlan(ctx, b)
	if err != nil {
		return Pending{}, err
	}
	return Pending{p.From.layout(), p.To.layout(), p.Source, p.back()}, nil
}

// Undo reverses an unfinished conversion, and ignores opts.To. After [InPlace] the
// files get their old names back. The target of [Into] opens again, with the blocks
// that it had and those that have arrived. Undo may itself be cut off and run again.
func Undo(ctx context.Context, b backend.Backend, opts Options) (Result, error) {
	p, err := readPlan(ctx, b)
	if err != nil {
		return Result{}, err
	}
	opts.To = p.back()
	return runJob(ctx, b, b, opts, func(j *job, ctx context.Context) error { return j.undo(ctx, p) })
}

func (j *job) undo(ctx context.Context, p plan) error {
	j.plan, j.from, j.resumed, j.undoing = p, p.To.layout(), true, true
	if j.from.Format == flatfs.CASL { // the table has new names, and not old ones
		j.plan.codecs, j.Roots = nil, nil
	} else if p.SourceCodecs {
		j.Roots = nil
	}
	j.plan.Unwalked = 0
	j.oldNames = map[string][]string{}
	for _, name := range p.Names {
		hash := string(layout.Recognize(flat, name).CID.Hash())
		j.oldNames[hash] = append(j.oldNames[hash], name)
	}
	return maintenance.RunSteps(ctx, j.recoverTarget, j.learnCodecs, j.removeMarkers, j.renameAll, j.finish)
}

var flat = flatfs.Layout{Format: flatfs.Flat}

// back is the layout of the store once the conversion has been reversed. It is flat
// for any source whose names can only be listed, and not worked out.
func (p *plan) back() flatfs.Layout {
	from := p.From.layout()
	if !p.inPlace() {
		return p.To.layout()
	} else if normal, err := from.Normalize(); err == nil {
		return normal
	} else if from.Format == flatfs.Helia {
		return from
	}
	return flat
}

// planUndoOf adds to a new plan what an undo needs to know of a file, to take it back to that format.
func (j *job) planUndoOf(f *file, back flatfs.Format) {
	if j.resumed || !j.plan.inPlace() || len(f.names) == 0 || !f.cid.Defined() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case back == flatfs.Flat:
		j.plan.Names = append(j.plan.Names, f.path)
	case back == flatfs.CASL && j.To.Format == flatfs.FlatFS:
		j.plan.codecs, j.plan.SourceCodecs = append(j.plan.codecs, entryOf(f.cid)), true
	}
}

// finishPlan follows the survey of a store that is converted in place.
func (j *job) finishPlan(context.Context) error {
	if j.plan.SourceCodecs && !j.resumed {
		j.plan.codecs = j.plan.codecs.withoutLoneRaw()
	}
	if size := j.plan.size(); size > backend.MaxRead {
		return fmt.Errorf("%s: a record of its old names would take %d bytes, and the limit is %d; convert into another store instead",
			j.source.Location(""), size, backend.MaxRead)
	}
	return nil
}

// hasOldName recognizes a file of a flat directory that is where it was.
func (j *job) hasOldName(path string) bool {
	if len(j.oldNames) == 0 {
		return false
	}
	c := layout.Recognize(flat, path).CID
	return c.Defined() && slices.Contains(j.oldNames[string(c.Hash())], path)
}

// foreignNames are a block's paths in a layout that only [Undo] writes.
func (j *job) foreignNames(c cid.Cid) []string {
	if names := j.oldNames[string(c.Hash())]; names != nil {
		return names
	}
	paths := layout.LikelyPaths(j.To, c)
	return paths[:min(len(paths), 1)]
}
