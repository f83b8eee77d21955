package fsck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
	"github.com/caslfs/flatfs/internal/parallel"
)

// QuarantineFolder is where [Repair] keeps, inside the store, what it takes out.
const QuarantineFolder = maintenance.QuarantineFolder

// ErrAllCorrupt reports a store in which no block matches its hash.
var ErrAllCorrupt = errors.New("every block fails its hash check, so a wrapper that encrypts or compresses them probably wrote the store; no block was changed")

// RepairOptions configures [Repair].
type RepairOptions struct {
	// DryRun reports what would be done. The back end may then be read-only.
	DryRun bool
	// From has copies of damaged blocks, and of those that earlier repairs lost.
	From []Source
	// Kubo says that a CASL store is Kubo's, as any FlatFS store is taken to be. A
	// lost block that may have children then leaves a placeholder, which stops
	// Kubo's GC from deleting them.
	Kubo bool
	// Drop leaves no placeholders, and removes earlier ones.
	Drop bool
	// Force goes on in spite of [ErrAllCorrupt].
	Force bool
	// Fallback is as in [VerifyOptions].
	Fallback flatfs.Layout
	// Done hears of each step, one at a time.
	Done     func(Step)
	Progress Progress
}

// Action is what a repair does about a finding.
type Action string

// The actions.
const (
	// Moved is a block taken to where it belongs.
	Moved Action = "moved"
	// Rebuilt is a marker, or the record of the codecs, written from the names.
	Rebuilt Action = "rebuilt"
	// Recounted is a usage figure put right.
	Recounted Action = "recounted"
	// Restored is a block replaced by a healthy copy.
	Restored Action = "restored"
	// SetAside is a file that is no block, or a spare one, moved to the quarantine.
	SetAside Action = "set-aside"
	// Quarantined is a block that could not be restored, and is now absent.
	Quarantined Action = "quarantined"
	// Held is Quarantined with a placeholder, for a block that may have children.
	Held Action = "held"
	// Left is a file or folder that could not be read, and stays as it is.
	Left Action = "left"
)

// Step is one thing that a repair did.
type Step struct {
	Action Action
	// Finding has no Kind for a block that an earlier repair lost.
	Finding
	// To is where the file's bytes went, if they went anywhere.
	To string
}

// Outcome sums up a repair.
type Outcome struct {
	// Report is the state before.
	Report
	Actions map[Action]int64
}

// Mended says that the repair found no damage that it could not undo.
func (o Outcome) Mended() bool { return o.Actions[Quarantined]+o.Actions[Held]+o.Actions[Left] == 0 }

// Repair puts right what [Verify] finds. It destroys no bytes: whatever it
// replaces or removes goes to [QuarantineFolder], and strays stay where they
// are. It may be cut off at any point and run again.
//
// b is as for Verify. Nothing else may use the store meanwhile: open it with
// [flatfs.Options.Exclusive], and hold the lock of its Kubo repo.
func Repair(ctx context.Context, b backend.Backend, opts RepairOptions) (Outcome, error) {
	found, err := identify(ctx, b, opts.Fallback)
	if err != nil {
		return Outcome{}, err
	}
	if _, err := found.Layout.Normalize(); err != nil {
		return Outcome{}, fmt.Errorf("%s: %w: the files are named as in a %s store; `casl convert` it first",
			b.Location(""), flatfs.ErrWrongLayout, found.Layout.Format)
	}
	r := &repair{RepairOptions: opts, backend: b, codecs: layout.NewCodecTable(b), layout: found.Layout, actions: map[Action]int64{}, arrived: map[string]bool{}, restoredCodecs: map[uint64]bool{}}
	r.shelf = &maintenance.Shelf{Backend: b, SetAside: func(path, to string) { r.did(SetAside, Finding{Kind: Stray, Path: path}, to) }}
	report, err := r.run(ctx, found)
	return Outcome{report, r.actions}, err
}

type repair struct {
	RepairOptions
	backend backend.Backend
	layout  flatfs.Layout
	shelf   *maintenance.Shelf
	codecs  *layout.CodecTable
	// markersLeft says that they could not be rebuilt, as a shard is out of reach.
	markersLeft bool

	mu      sync.Mutex // guards the rest, and the calls of Done
	actions map[Action]int64
	// arrived has the paths that blocks were moved to.
	arrived map[string]bool
	// restoredCodecs has the codecs of the blocks that were restored.
	restoredCodecs map[uint64]bool
}

func (r *repair) did(action Action, f Finding, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.actions[action]++
	if action == Moved {
		r.arrived[to] = true
	}
	if action == Restored {
		r.restoredCodecs[f.CID.Type()] = true
	}
	if r.Done != nil {
		r.Done(Step{action, f, to})
	}
}

func (r *repair) run(ctx context.Context, found layout.Identity) (Report, error) {
	findings := map[Kind][]Finding{}
	s := newScan(r.backend, found, func(f Finding) error {
		if f.Kind != Stray && f.Kind != Unverifiable {
			findings[f.Kind] = append(findings[f.Kind], f)
		}
		return nil
	}, r.Progress)
	if err := r.clearObstacle(ctx, found, s); err != nil {
		return s.report, err
	}
	if err := r.mendMarkers(ctx, found, s); err != nil {
		return s.report, err
	}
	if err := s.run(ctx); err != nil {
		return s.report, err
	}
	if !r.Force && allCorrupt(s.report) && !s.anyWeakMatch.Load() {
		return s.report, fmt.Errorf("%s: %w", r.backend.Location(""), ErrAllCorrupt)
	}
	if err := r.settle(ctx, findings); err != nil {
		return s.report, err
	}
	if err := r.each(ctx, "move", append(findings[Misplaced], findings[Legacy]...), r.moveHome); err != nil {
		return s.report, err
	}
	if err := r.finishMarkers(ctx, findings[BadMarker]); err != nil {
		return s.report, err
	}
	if err := r.mend(ctx, append(append(findings[Corrupt], findings[Empty]...), findings[Unreadable]...)); err != nil {
		return s.report, err
	}
	if err := r.each(ctx, "tidy", findings[Temp], r.setAside); err != nil {
		return s.report, err
	}
	if !r.DryRun {
		if err := r.backend.Sync(ctx); err != nil {
			return s.report, err
		}
		if err := r.confirm(ctx); err != nil {
			return s.report, err
		}
	}
	return s.report, r.trimCodecs(ctx)
}

// settle goes on past a folder that cannot be read: the rest can still be mended.
func (r *repair) settle(ctx context.Context, findings map[Kind][]Finding) (err error) {
	if !r.DryRun {
		err = maintenance.WaitRecovery(ctx, r.backend)
	}
	action := Recounted
	if errors.Is(err, fs.ErrPermission) || err != nil && len(findings[Unreadable]) > 0 {
		action, err = Left, ctx.Err()
	}
	if wrong := findings[WrongUsage]; err == nil && len(wrong) > 0 {
		r.did(action, wrong[0], "")
	}
	return err
}

// allCorrupt goes by blocks that have bytes: no wrapper writes empty files.
func allCorrupt(report Report) bool {
	return report.Findings[Corrupt] > 0 && report.Healthy+report.Findings[Misplaced]+report.Findings[Legacy] == 0
}

// each is where a long list of steps shows its progress.
func (r *repair) each(ctx context.Context, phase string, findings []Finding, step func(context.Context, Finding) error) error {
	if len(findings) == 0 {
		return nil
	}
	progress := r.start(phase, len(findings))
	return parallel.Each(len(findings), max(readers, r.backend.Traits().Workers()), func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		defer progress.Add(1)
		return step(ctx, findings[i])
	})
}

func (r *repair) start(phase string, total int) Progress {
	if r.Progress == nil {
		return maintenance.Quiet{}
	}
	r.Progress.Start(phase, int64(total))
	return r.Progress
}

func (r *repair) moveHome(ctx context.Context, f Finding) error {
	home, err := r.layout.Path(f.CID)
	if err == nil {
		err = r.recordCodec(ctx, f.CID.Type())
	}
	if err == nil && !r.DryRun {
		err = r.shelf.Move(ctx, f.Path, home, f.CID)
	}
	switch {
	case err == nil:
		r.did(Moved, f, home)
	case errors.Is(err, backend.ErrUnreachable):
		r.did(Left, f, "")
	case !errors.Is(err, backend.ErrAlias) && !errors.Is(err, backend.ErrNotFound):
		return err
	}
	return nil
}

func (r *repair) setAside(ctx context.Context, f Finding) error {
	if f.Path == "" {
		return nil
	}
	aside, err := r.quarantine(ctx, f.Path)
	if errors.Is(err, backend.ErrNotFound) { // recovery has dealt with it
		return nil
	} else if err == nil {
		r.did(SetAside, f, aside)
	}
	return err
}

func (r *repair) quarantine(ctx context.Context, path string) (string, error) {
	if r.DryRun {
		return QuarantineFolder, nil
	}
	return r.shelf.Quarantine(ctx, path)
}
