package fsck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// This file is the part of a repair that makes a store open.

// maxCodecFiles is how many are looked for where the directory cannot be listed.
const maxCodecFiles = 1024

// clearObstacle frees the name of the directory that every writer needs, and then starts recovery.
func (r *repair) clearObstacle(ctx context.Context, id layout.Identity, s *scan) error {
	if obstacle := tempObstacle(ctx, r.backend); obstacle != nil {
		if err := errors.Join(s.add(*obstacle, 0), r.setAside(ctx, *obstacle)); err != nil || r.DryRun {
			return err
		}
	}
	return startRecovery(r.backend, id)
}

// mendMarkers comes before the scan, since it is right even for blocks that we cannot check.
func (r *repair) mendMarkers(ctx context.Context, id layout.Identity, s *scan) error {
	findings, err := markerFindings(ctx, r.backend, id)
	if err != nil {
		return err
	}
	var ours []Finding
	for _, f := range findings {
		if err := s.add(f, 0); err != nil {
			return err
		}
		if !r.isOtherMarker(f) {
			ours = append(ours, f)
		}
	}
	if len(findings) == 0 {
		return nil
	}
	action, aside := Rebuilt, map[string]string{}
	if !r.DryRun {
		codecs, err := r.codecsInNames(ctx)
		if outOfReach(err) {
			action, err = Left, nil // a marker would hide the codecs that only that shard has
		} else if err == nil {
			err = r.rebuild(ctx, id, codecs, aside)
		}
		if err != nil {
			return err
		}
		r.markersLeft = action == Left
	}
	for _, f := range ours {
		r.did(action, f, aside[f.Path])
	}
	return nil
}

func (r *repair) isOtherMarker(f Finding) bool {
	return f.Path != layout.CodecDir && f.Path != layout.MarkerFiles[r.layout.Format]
}

// codecsInNames lists a CASL store for its codecs.
func (r *repair) codecsInNames(ctx context.Context) ([]uint64, error) {
	if r.layout.Format != flatfs.CASL {
		return nil, nil
	}
	var mu sync.Mutex
	codecs := map[uint64]bool{}
	walker := maintenance.Walker{Backend: r.backend, Unlisted: func(dir string, err error) error {
		if layout.IsShard(r.layout, dir) {
			return err
		}
		return nil
	}}
	err := walker.Each(ctx, func(_ context.Context, path string, _ backend.EntryType) error {
		if c, err := r.layout.CID(path); err == nil {
			mu.Lock()
			defer mu.Unlock()
			codecs[c.Type()] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(codecs)), err
}

// rebuild writes the marker last, as no one reads the names of a marked store for
// its codecs. It notes in aside where the old marker went.
func (r *repair) rebuild(ctx context.Context, id layout.Identity, codecs []uint64, aside map[string]string) error {
	name := layout.MarkerFiles[r.layout.Format]
	marker, err := layout.ReadMarker(ctx, r.backend, r.layout.Format)
	if err != nil {
		return err
	}
	badCodecs := r.layout.Format == flatfs.CASL && codecsFault(ctx, r.backend, r.layout) != nil
	// A sound marker goes too while the codecs are incomplete, unless a second one keeps readers out.
	keep := marker.Declares(r.layout) && (!badCodecs || id.Other.Format != "")
	if marker.Present && !keep {
		if aside[name], err = r.shelf.Quarantine(ctx, name); err != nil {
			return err
		}
		if err := r.backend.Sync(ctx); err != nil {
			return err
		}
	}
	if badCodecs {
		if err := r.clearCodecs(ctx); err != nil {
			return err
		}
	}
	for _, codec := range codecs {
		if err := r.recordCodec(ctx, codec); err != nil {
			return err
		}
	}
	if keep {
		return nil
	}
	return r.shelf.Unblocked(ctx, name, func() error { return layout.WriteMarker(ctx, r.backend, r.layout) })
}

// clearCodecs moves the codec files to the quarantine, the last one first.
func (r *repair) clearCodecs(ctx context.Context) error {
	paths, err := codecEntries(ctx, r.backend)
	if errors.Is(err, backend.ErrNotDir) {
		paths = []string{layout.CodecDir}
	} else if err != nil {
		return err
	}
	if r.backend.Traits().Local == nil {
		for n := range maxCodecFiles {
			paths = append(paths, codecFile(n+1))
		}
	}
	for _, path := range slices.Backward(paths) {
		if _, err := r.shelf.Quarantine(ctx, path); err != nil && !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return nil
}

// finishMarkers records the codecs that the scan found missing, and takes a second
// marker away. That comes after the moves: until then it shows which files are blocks.
func (r *repair) finishMarkers(ctx context.Context, findings []Finding) error {
	for _, f := range findings {
		switch {
		case f.CID.Defined():
			if err := r.recordCodec(ctx, f.CID.Type()); err != nil {
				return err
			}
			r.did(Rebuilt, f, "")
		case r.isOtherMarker(f) && r.markersLeft:
			r.did(Left, f, "")
		case r.isOtherMarker(f):
			if !r.DryRun {
				if err := r.backend.Sync(ctx); err != nil {
					return err
				}
			}
			if err := r.setAside(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *repair) recordCodec(ctx context.Context, codec uint64) error {
	if r.DryRun || r.layout.Format != flatfs.CASL {
		return nil
	}
	return r.codecs.Record(ctx, codec)
}

// confirm ends a repair, which has failed if the store does not open.
func (r *repair) confirm(ctx context.Context) error {
	if r.markersLeft {
		return nil
	}
	// The codecs may have been rebuilt while these blocks were lost.
	for codec := range r.restoredCodecs {
		if err := r.recordCodec(ctx, codec); err != nil {
			return err
		}
	}
	if err := whyShut(ctx, r.backend); err != nil {
		return fmt.Errorf("the store still does not open: %w", err)
	}
	return nil
}
