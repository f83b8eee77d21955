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
)

// The way back must work on a full disk, so it allocates nothing that it can avoid.
// It does not rewrite the plan: every file has a name in one of the plan's two
// layouts, so a run in either direction can follow a run in the other. The old
// directories and codec files are still there, and the old marker waits under
// another name.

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

// Unfinished describes the conversion that keeps a store shut, or fails with [ErrNothingToUndo].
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
	j, err := newJob(b, b, opts)
	if err != nil {
		return Result{}, err
	}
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
	err = j.run(ctx, j.settle, j.learnCodecs, j.removeMarkers, j.renameAll, j.reopen)
	return j.tally, err
}

var flat = flatfs.Layout{Format: flatfs.Flat}

// back is the layout of the store once the conversion has been reversed.
func (p plan) back() flatfs.Layout {
	if p.Source != "" {
		return p.To.layout()
	}
	return wayBack(p.From.layout())
}

// wayBack is flat for any layout whose names can only be listed, and not worked out.
func wayBack(from flatfs.Layout) flatfs.Layout {
	if layout, err := from.Normalize(); err == nil {
		return layout
	} else if from.Format == flatfs.Helia {
		return from
	}
	return flat
}

// memo is what the new names will not tell about the old ones. The survey gathers it.
type memo struct {
	codecs codecTable
	names  []string
}

func (j *job) remember(f file) {
	if j.resumed || j.plan.Source != "" || len(f.names) == 0 || !f.cid.Defined() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch back := wayBack(j.from); {
	case back.Format == flatfs.Flat:
		j.memo.names = append(j.memo.names, f.path)
	case back.Format == flatfs.CASL && j.To.Format == flatfs.FlatFS:
		j.memo.codecs = append(j.memo.codecs, entryOf(f.cid))
	}
}

// planWayBack puts the memo in the plan.
func (j *job) planWayBack(context.Context) error {
	if j.resumed {
		return nil
	}
	j.plan.Names = j.memo.names
	if len(j.memo.codecs) > 0 {
		j.plan.codecs, j.plan.SourceCodecs = j.memo.codecs.withoutLoneRaw(), true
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
