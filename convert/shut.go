package convert

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// shut keeps every reader out. go-ds-flatfs refuses a folder that has no
// SHARDING only if it is not empty, so the plan comes first.
func (j *job) shut(ctx context.Context) error {
	if !j.resumed {
		if err := backend.Create(ctx, j.target, layout.ConvertingFile, j.plan.encode()); err != nil {
			return err
		}
	}
	renames := j.target.Traits().Local != nil
	if _, marker, err := j.plan.back().Marker(); err == nil && renames && !j.hasSpareMarker(ctx, marker) {
		err := blockcheck.Value{Data: marker}.WriteTo(ctx, j.target, layout.SpareMarkerFile)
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

// removeMarkers leaves the old marker to an undo. That is there only while every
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

// reopen ends the conversion. From the marker on, go-ds-flatfs finds every block.
func (j *job) reopen(ctx context.Context) error {
	// This flushes the names that a killed run gave. It also frees space for an undo.
	if err := j.prune(ctx, func(dir string) bool { return j.filledDirs[dir] || j.undoing && j.isOnlyOldShard(dir) }); err != nil {
		return err
	}
	if err := j.target.Sync(ctx); err != nil {
		return err
	}
	if err := j.commit(); err != nil {
		return err
	}
	err := j.mark(ctx)
	if backend.NoSpace(err) { // the saved usage is only a hint, and takes as much space as a marker
		if err = j.target.Remove(ctx, []string{backend.UsageFile}, backend.Sync); err == nil {
			err = j.mark(ctx)
		}
	}
	if err == nil {
		err = j.target.Remove(ctx, []string{layout.ConvertingFile}, backend.Sync)
	}
	if err == nil {
		j.tidy(ctx)
	}
	return err
}

func (j *job) mark(ctx context.Context) error {
	name, marker, err := j.To.Marker()
	if err != nil || j.isMarked(ctx) {
		return nil //nolint:nilerr // another program's layout has no marker
	}
	return j.shelf.Unblocked(ctx, name, func() error {
		if mover := j.target.Traits().Local; mover != nil && j.undoing && j.hasSpareMarker(ctx, marker) {
			if err := mover.Move(ctx, layout.SpareMarkerFile, name); !errors.Is(err, errors.ErrUnsupported) {
				return errors.Join(err, j.target.Sync(ctx))
			}
		}
		return layout.WriteMarker(ctx, j.target, j.To)
	})
}

// isOnlyOldShard says whether a directory is a shard of the layout that the files leave, and of no other.
func (j *job) isOnlyOldShard(dir string) bool {
	return layout.IsShard(j.from, dir) && !layout.IsShard(j.To, dir)
}

func (j *job) prune(ctx context.Context, picked func(dir string) bool) error {
	if tidier := j.target.Traits().Local; tidier != nil {
		return tidier.Prune(ctx, picked)
	}
	return nil
}

// tidy removes what only the way back needed. The store is whole without it.
func (j *job) tidy(ctx context.Context) {
	var leftovers []string
	for j.To.Format != flatfs.CASL {
		path := layout.CodecDir + "/" + strconv.Itoa(len(leftovers)+1)
		if _, err := j.target.Stat(ctx, path); err != nil {
			break
		}
		leftovers = append(leftovers, path)
	}
	if j.plan.Source == "" && j.from.Format == flatfs.FlatFS && !j.from.Equal(j.To) && j.To.Readme() == nil {
		leftovers = append(leftovers, flatfs.ReadmeFile)
	}
	if _, err := j.target.Stat(ctx, layout.SpareMarkerFile); err == nil {
		leftovers = append(leftovers, layout.SpareMarkerFile)
	}
	var err error
	for _, path := range slices.Backward(leftovers) { // the next run counts the codec files from 1
		if err == nil {
			err = j.target.Remove(ctx, []string{path}, backend.NoSync)
		}
	}
	if err == nil {
		err = j.prune(ctx, func(dir string) bool {
			return dir[0] != '.' && j.couldBeShard(dir) && !j.filledDirs[dir] || dir == layout.CodecDir
		})
	}
	if err != nil {
		j.note(".", "is converted, but has leftovers of the old layout: "+err.Error())
	}
}
