package admin

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/location"
)

// Verify is [fsck.Verify], and also finds a repo that declares another layout. opts.Found must be set.
func Verify(ctx context.Context, place location.Location, opts fsck.VerifyOptions) (report fsck.Report, err error) {
	opts.Fallback = declaredLayout(place)
	err = WithBackend(ctx, place, readOnly, func(b backend.Backend) error {
		if report, err = fsck.Verify(ctx, b, opts); err != nil {
			return err
		}
		f := misdeclared(place, report.Layout)
		if f == nil {
			return nil
		}
		report.Findings[f.Kind]++
		return opts.Found(*f)
	})
	return report, err
}

// Repair is [fsck.Repair], and also corrects a repo that declares another layout. opts.Done must be set.
func Repair(ctx context.Context, place location.Location, opts fsck.RepairOptions) (outcome fsck.Outcome, err error) {
	opts.Fallback, opts.Kubo = declaredLayout(place), place.Repo != nil
	err = WithBackend(ctx, place, flatfs.Options{ReadOnly: opts.DryRun, Exclusive: !opts.DryRun}, func(b backend.Backend) error {
		if outcome, err = fsck.Repair(ctx, b, opts); err != nil {
			return err
		}
		f := misdeclared(place, outcome.Layout)
		if f == nil {
			return nil
		}
		if !opts.DryRun {
			if err := declare(place.Repo, outcome.Layout); err != nil {
				return err
			}
		}
		outcome.Actions[fsck.Rebuilt]++
		opts.Done(fsck.Step{Action: fsck.Rebuilt, Finding: *f})
		return nil
	})
	return outcome, err
}

// misdeclared is the finding for a Kubo repo that will not open its store, or nil.
// Our Kubo takes a CASL store for a FlatFS one with the same shard function.
func misdeclared(place location.Location, actual flatfs.Layout) *fsck.Finding {
	declared := declaredLayout(place)
	if _, err := actual.Normalize(); err != nil || declared.Format == "" || declared.Equal(actual) ||
		declared.Equal(flatfs.Layout{Format: flatfs.FlatFS, Shard: actual.Shard}) {
		return nil
	}
	return &fsck.Finding{
		Kind: fsck.BadMarker, Path: filepath.Join(place.Repo.Root, kuborepo.SpecFile),
		Detail: fmt.Sprintf("says %s; the layout is %s", declared, actual),
	}
}
