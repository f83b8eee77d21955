package fsck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
	"github.com/caslfs/flatfs/internal/parallel"
)

// QuarantineFolder is where [Repair] keeps, inside the store, what it takes out.
const QuarantineFolder = maintenance.QuarantineDir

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
	// Done is called for each step, one at a time.
	Done     func(Step)
	Progress Progress
}

// Repair puts right what [Verify] finds. It destroys no bytes: whatever it
// replaces or removes goes to [QuarantineFolder], and strays stay where they
// are. It may be cut off at any point and run again.
//
// b is as for Verify. Nothing else may use the store meanwhile: open it with
// [flatfs.Options.Exclusive], and hold the lock of its Kubo repo.
func Repair(ctx context.Context, b backend.Backend, opts RepairOptions) (Outcome, error) {
	r := &repair{RepairOptions: opts, backend: b, findings: map[Kind][]Finding{}, actions: map[Action]int64{}, movedTo: map[string]bool{}}
	s, err := newScan(ctx, b, VerifyOptions{Fallback: opts.Fallback, Progress: opts.Progress, Found: func(f Finding) error {
		if f.Kind != Stray && f.Kind != Unverifiable {
			r.findings[f.Kind] = append(r.findings[f.Kind], f)
		}
		return nil
	}})
	if err != nil {
		return Outcome{}, err
	}
	if _, err := s.layout.Normalize(); err != nil {
		return Outcome{}, fmt.Errorf("%s: %w: the files are named as in a %s store; `casl convert` it first",
			b.Location(""), flatfs.ErrWrongLayout, s.layout.Format)
	}
	r.scan, r.layout, r.codecs = s, s.layout, layout.NewCodecTable(b)
	r.mover = &maintenance.Mover{Backend: b, DryRun: opts.DryRun, OnSetAside: func(path, to string) {
		r.report(SetAside, Finding{Kind: Stray, Path: path}, to)
	}}
	err = maintenance.RunSteps(ctx,
		r.startRecovery, r.rebuildMarkers, s.checkFiles, r.refuseIfAllCorrupt, r.finishRecovery, r.moveMisplaced,
		r.restoreDamaged, r.finishMarkers, r.clearTemps, r.checkOpens, r.trimCodecs)
	return Outcome{s.report, r.actions}, err
}

type repair struct {
	RepairOptions
	backend  backend.Backend
	layout   flatfs.Layout
	mover    *maintenance.Mover
	scan     *scan
	findings map[Kind][]Finding
	codecs   *layout.CodecTable
	// markersLeft says that the markers could not be put right, as some blocks are out of reach.
	markersLeft bool

	mu      sync.Mutex // guards the rest, and the calls of Done
	actions map[Action]int64
	// movedTo has the paths that blocks were moved to.
	movedTo map[string]bool
	// secondLayoutLeft says that some blocks may still have a second marker's names.
	secondLayoutLeft bool
}

func (r *repair) report(action Action, f Finding, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.actions[action]++
	if action == Moved {
		r.movedTo[to] = true
	}
	if second := r.scan.second; action == Left && second.Format != "" && (r.scan.inSecondLayout(f.Path) || layout.IsShard(second, f.Path)) {
		r.secondLayoutLeft = true
	}
	if r.Done != nil {
		r.Done(Step{action, f, to})
	}
}

// startRecovery first frees the name of the directory that recovery reads.
func (r *repair) startRecovery(ctx context.Context) error {
	if obstacle := tempDirFinding(ctx, r.backend); obstacle != nil {
		if err := errors.Join(r.scan.add(*obstacle, 0), r.setAside(ctx, *obstacle)); err != nil || r.DryRun {
			return err
		}
	}
	return layout.StartRecovery(r.backend, r.scan.layouts...)
}

// refuseIfAllCorrupt goes by blocks that have bytes, since no wrapper writes empty files.
func (r *repair) refuseIfAllCorrupt(context.Context) error {
	anyMatch := r.scan.report.Healthy > 0 || len(r.findings[Misplaced])+len(r.findings[Legacy]) > 0 || r.scan.anyWeakMatch.Load()
	if r.Force || anyMatch || len(r.findings[Corrupt]) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", r.backend.Location(""), ErrAllCorrupt)
}

// finishRecovery also counts the usage again. It goes on past a directory that
// cannot be read, since the rest can still be repaired.
func (r *repair) finishRecovery(ctx context.Context) (err error) {
	if local := r.backend.Traits().Local; local != nil && !r.DryRun {
		err = local.WaitRecovery(ctx)
	}
	action := Recounted
	if errors.Is(err, fs.ErrPermission) || err != nil && len(r.findings[Unreadable]) > 0 {
		action, err = Left, ctx.Err()
	}
	if wrong := r.findings[WrongUsage]; err == nil && len(wrong) > 0 {
		r.report(action, wrong[0], "")
	}
	return err
}

func (r *repair) moveMisplaced(ctx context.Context) error {
	return r.each(ctx, "move", slices.Concat(r.findings[Misplaced], r.findings[Legacy]), func(ctx context.Context, f Finding) error {
		canonical, err := r.prepareName(ctx, f.CID)
		if err == nil {
			err = r.mover.Move(ctx, f.Path, canonical, f.CID)
		}
		switch {
		case err == nil:
			r.report(Moved, f, canonical)
		case errors.Is(err, backend.ErrUnreachable):
			r.report(Left, f, "")
		case !errors.Is(err, backend.ErrAlias) && !errors.Is(err, backend.ErrNotFound):
			return err
		}
		return nil
	})
}

// prepareName returns a block's canonical path, and records its codec so that lookups will try it.
// While the markers are left, the repair that rebuilds them does that.
func (r *repair) prepareName(ctx context.Context, c cid.Cid) (string, error) {
	path, err := r.layout.Path(c)
	if err != nil || r.layout.Format != flatfs.CASL || r.DryRun || r.markersLeft {
		return path, err
	}
	return path, r.codecs.Record(ctx, c.Type())
}

func (r *repair) clearTemps(ctx context.Context) error {
	files := slices.DeleteFunc(r.findings[Temp], func(f Finding) bool { return f.Path == "" }) // a failed listing
	return r.each(ctx, "tidy", files, r.setAside)
}

func (r *repair) setAside(ctx context.Context, f Finding) error {
	aside, err := r.mover.Quarantine(ctx, f.Path)
	if errors.Is(err, backend.ErrNotFound) { // recovery has dealt with it
		return nil
	} else if err == nil {
		r.report(SetAside, f, aside)
	}
	return err
}

// each runs a step for each finding, in parallel, and shows the progress.
func (r *repair) each(ctx context.Context, phase string, findings []Finding, step func(context.Context, Finding) error) error {
	if len(findings) == 0 {
		return nil
	}
	advance := maintenance.StartPhase(r.Progress, phase, int64(len(findings)))
	return parallel.Each(len(findings), max(readers, r.backend.Traits().Workers()), func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		defer advance(1)
		return step(ctx, findings[i])
	})
}
