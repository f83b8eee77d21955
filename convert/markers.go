package convert

import (
	"bytes"
	"context"
	"errors"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// This file has the first and the last changes of a conversion, which keep readers
// out of the target and let them back in.

// begin writes the plan before it removes the markers, because go-ds-flatfs refuses
// a directory that has no SHARDING only if it is not empty. It also saves a spare
// copy of the marker that an undo will need, when there may be no space to write one.
func (j *job) begin(ctx context.Context) error {
	if !j.resumed {
		if err := backend.Create(ctx, j.target, layout.ConvertingFile, j.plan.encode()); err != nil {
			return err
		}
	}
	if _, marker, err := j.plan.back().Marker(); err == nil && j.target.Traits().Local != nil && !j.hasSpareMarker(ctx, marker) {
		err := block.Value{Data: marker}.WriteTo(ctx, j.target, layout.SpareMarkerFile)
		if err != nil && (!j.resumed || !backend.NoSpace(err)) { // a resumed run may need no more space itself
			return err
		}
	}
	return j.removeMarkers(ctx)
}

func (j *job) hasSpareMarker(ctx context.Context, marker []byte) bool {
	spare, err := j.target.Read(ctx, layout.SpareMarkerFile, int64(len(marker)))
	return err == nil && bytes.Equal(spare, marker)
}

// removeMarkers lets an undo keep the old marker. That is there only while every
// block has its old name: before the first move, or after the last move back.
func (j *job) removeMarkers(ctx context.Context) error {
	var names []string
	for format, name := range layout.MarkerFiles {
		if !j.undoing || format != j.To.Format || !j.isMarked(ctx) {
			names = append(names, name)
		}
	}
	return j.target.Remove(ctx, names, backend.Sync)
}

func (j *job) isMarked(ctx context.Context) bool {
	marker, err := layout.ReadMarker(ctx, j.target, j.To.Format)
	return err == nil && marker.Declares(j.To)
}

// finish ends the conversion. From the marker on, go-ds-flatfs finds every block.
func (j *job) finish(ctx context.Context) error {
	// Pruning flushes the names that a killed run gave. It also frees space for an undo.
	err := j.prune(ctx, func(dir string) bool { return j.newDirs[dir] || j.undoing && j.isOnlyOldShard(dir) })
	if err == nil {
		err = maintenance.RunSteps(ctx, j.target.Sync, j.commit, j.writeMarker)
	}
	if err == nil {
		err = j.target.Remove(ctx, []string{layout.ConvertingFile}, backend.Sync)
	}
	if err == nil {
		j.removeLeftovers(ctx)
	}
	return err
}

func (j *job) commit(context.Context) error {
	if j.Commit == nil {
		return nil
	}
	return j.Commit()
}

func (j *job) writeMarker(ctx context.Context) error {
	name, marker, err := j.To.Marker()
	if err != nil || j.isMarked(ctx) {
		return nil //nolint:nilerr // another program's layout has no marker
	}
	return j.mover.MakeFile(ctx, name, func() error {
		if local := j.target.Traits().Local; local != nil && j.undoing && j.hasSpareMarker(ctx, marker) {
			if err := local.Move(ctx, layout.SpareMarkerFile, name); !errors.Is(err, errors.ErrUnsupported) {
				return errors.Join(err, j.target.Sync(ctx))
			}
		}
		err := layout.WriteMarker(ctx, j.target, j.To)
		if backend.NoSpace(err) { // the saved usage is only a hint, and takes as much space as a marker
			if err = j.target.Remove(ctx, []string{backend.UsageFile}, backend.Sync); err == nil {
				err = layout.WriteMarker(ctx, j.target, j.To)
			}
		}
		return err
	})
}

// isOnlyOldShard says whether a directory is a shard of the layout that the files leave, and not of the other.
func (j *job) isOnlyOldShard(dir string) bool {
	return layout.IsShard(j.from, dir) && !layout.IsShard(j.To, dir)
}

func (j *job) prune(ctx context.Context, picked func(dir string) bool) error {
	if local := j.target.Traits().Local; local != nil {
		return local.Prune(ctx, picked)
	}
	return nil
}

// removeLeftovers removes what only an undo needed. The store is whole without it, so a failure is only noted.
func (j *job) removeLeftovers(ctx context.Context) {
	exists := func(path string) bool {
		_, err := j.target.Stat(ctx, path)
		return err == nil
	}
	var leftovers []string
	for n := int64(1); j.To.Format != flatfs.CASL && exists(layout.CodecFile(n)); n++ {
		leftovers = append(leftovers, layout.CodecFile(n))
	}
	if j.plan.inPlace() && j.from.Format == flatfs.FlatFS && !j.from.Equal(j.To) && j.To.Readme() == nil {
		leftovers = append(leftovers, flatfs.ReadmeFile)
	}
	if exists(layout.SpareMarkerFile) {
		leftovers = append(leftovers, layout.SpareMarkerFile)
	}
	var err error
	for i := len(leftovers) - 1; i >= 0 && err == nil; i-- { // backwards, as the next run counts the codec files from 1
		err = j.target.Remove(ctx, leftovers[i:i+1], backend.NoSync)
	}
	if err == nil {
		err = j.prune(ctx, func(dir string) bool {
			return dir[0] != '.' && maintenance.MayBeShard(dir, j.from, j.To) && !j.newDirs[dir] || dir == layout.CodecDir
		})
	}
	if err != nil {
		j.note(".", "is converted, but has leftovers of the old layout: "+err.Error())
	}
}
