package fsck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// This file has the steps of a repair that change the markers and the codec table.

// maxCodecFiles is how many are looked for where the directory cannot be listed.
const maxCodecFiles = 1024

// rebuildMarkers comes before any file is hashed, since it is right even for
// blocks that cannot be checked. A second marker stays until finishMarkers.
func (r *repair) rebuildMarkers(ctx context.Context) error {
	findings, err := r.scan.checkMarkers(ctx)
	if err != nil {
		return err
	}
	var uses map[uint64]int64
	if len(findings) > 0 && r.layout.Format == flatfs.CASL {
		uses, err = maintenance.CountCodecs(ctx, r.backend, r.layout)
	}
	action, aside := Rebuilt, ""
	if r.markersLeft = outOfReach(err); r.markersLeft { // a marker would hide the codecs that only that shard has
		action, err = Left, nil
	} else if err == nil && len(findings) > 0 && !r.DryRun {
		aside, err = r.writeMarkers(ctx, findings, slices.Sorted(maps.Keys(uses)))
	}
	if err != nil {
		return err
	}
	for _, f := range findings {
		if f.Path == layout.CodecDir {
			r.report(action, f, "")
		} else if !r.isSecondMarker(f) {
			r.report(action, f, aside)
		}
	}
	return nil
}

func (r *repair) isSecondMarker(f Finding) bool {
	return f.Path != layout.CodecDir && f.Path != layout.MarkerFiles[r.layout.Format]
}

// writeMarkers writes the marker last, as no one reads the names of a marked store
// for its codecs. It returns where the old marker went.
func (r *repair) writeMarkers(ctx context.Context, findings []Finding, codecs []uint64) (aside string, err error) {
	name := layout.MarkerFiles[r.layout.Format]
	marker, err := layout.ReadMarker(ctx, r.backend, r.layout.Format)
	if err != nil {
		return "", err
	}
	badTable := slices.ContainsFunc(findings, func(f Finding) bool { return f.Path == layout.CodecDir })
	// A sound marker goes too while the table is incomplete, unless a second one keeps readers out.
	keep := marker.Declares(r.layout) && (!badTable || r.scan.second.Format != "")
	if marker.Present && !keep {
		if aside, err = r.mover.Quarantine(ctx, name); err == nil {
			err = r.backend.Sync(ctx)
		}
	}
	if err == nil && badTable {
		err = r.clearCodecTable(ctx)
	}
	if err == nil {
		err = r.codecs.Record(ctx, codecs...)
	}
	if err != nil || keep {
		return aside, err
	}
	return aside, r.mover.MakeFile(ctx, name, func() error { return layout.WriteMarker(ctx, r.backend, r.layout) })
}

// clearCodecTable moves the codec files to the quarantine, the last one first.
func (r *repair) clearCodecTable(ctx context.Context) error {
	paths, err := layout.ListCodecFiles(ctx, r.backend)
	if errors.Is(err, backend.ErrNotDir) {
		paths = []string{layout.CodecDir}
	} else if err != nil {
		return err
	}
	if r.backend.Traits().Local == nil {
		for n := range int64(maxCodecFiles) {
			paths = append(paths, layout.CodecFile(n+1))
		}
	}
	for _, path := range slices.Backward(paths) {
		if _, err := r.mover.Quarantine(ctx, path); err != nil && !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return nil
}

// finishMarkers records the codecs that the scan found missing, and takes a second
// marker away. That marker shows which files are blocks, so it stays as long as any may need it.
func (r *repair) finishMarkers(ctx context.Context) error {
	for _, f := range r.findings[BadMarker] {
		var err error
		switch {
		case !f.CID.Defined() && !r.isSecondMarker(f): // rebuildMarkers has reported it
		case r.markersLeft, r.secondLayoutLeft:
			r.markersLeft = true
			r.report(Left, f, "")
		case f.CID.Defined():
			if _, err = r.prepareName(ctx, f.CID); err == nil {
				r.report(Rebuilt, f, "")
			}
		default:
			if err = r.sync(ctx); err == nil {
				err = r.setAside(ctx, f)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *repair) sync(ctx context.Context) error {
	if r.DryRun {
		return nil
	}
	return r.backend.Sync(ctx)
}

// checkOpens fails a repair that has not done what it was for.
func (r *repair) checkOpens(ctx context.Context) error {
	if err := r.sync(ctx); err != nil || r.DryRun || r.markersLeft {
		return err
	}
	if err := tryOpen(ctx, r.backend); err != nil {
		return fmt.Errorf("the store still does not open: %w", err)
	}
	return nil
}

// trimCodecs comes after every step that records a codec.
func (r *repair) trimCodecs(ctx context.Context) error {
	if (r.DryRun || r.markersLeft) && tryOpen(ctx, r.backend) != nil { // the table may be what is damaged
		return ctx.Err()
	}
	dropped, err := maintenance.TrimCodecs(ctx, r.mover, r.layout, func(c cid.Cid, from, to string) {
		r.report(Moved, Finding{Kind: Misplaced, Path: from, CID: c, Detail: "the store has too many codecs"}, to)
	})
	table := Finding{Kind: BadMarker, Path: layout.CodecDir}
	switch {
	case outOfReach(err):
		table.Detail = fmt.Sprint("too long, but not shortened: ", err)
		r.report(Left, table, "")
	case err != nil:
		return err
	case dropped > 0:
		table.Detail = fmt.Sprintf("took out %d codecs, which slowed every lookup of a missing block", dropped)
		r.report(Rebuilt, table, "")
	}
	return nil
}
