package upkeep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Identify finds the layout of a store, even one that does not open. Without a
// usable marker it goes by the names, and a minority that is out of place does
// not stop it. fallback, which may be zero, settles what the names leave open.
//
// Markers that [flatfs.Detect] refuses for another reason than damage are an error.
func Identify(ctx context.Context, b backend.Backend, fallback flatfs.Layout) (flatfs.Detection, error) {
	for _, name := range []string{flatfs.ConvertingFile, flatfs.ShardingFile, flatfs.CASLFile} {
		if _, err := b.Stat(ctx, name); errors.Is(err, backend.ErrNotFound) {
			continue
		}
		found, err := flatfs.Detect(ctx, b)
		if !errors.Is(err, flatfs.ErrBadMarker) || name == flatfs.CASLFile && isJSON(ctx, b, name) {
			return found, err
		}
		break
	}
	found, err := vote(ctx, b, fallback)
	if err != nil || found.Layout.Format != "" {
		return found, err
	}
	// It knows stores of other keys than multihashes, and words the error for a mix.
	if found, err = flatfs.DetectByNames(ctx, b); err == nil && found.Layout.Format == "" {
		found.Layout = fallback
	}
	return found, err
}

// ballot is a layout in a form that compares by value.
type ballot struct {
	format    flatfs.Format
	shard     flatfs.ShardIdV1
	extension string
}

func ballotOf(l flatfs.Layout) ballot {
	if l.Shard == nil {
		return ballot{format: l.Format}
	}
	return ballot{l.Format, *l.Shard, l.Extension}
}

// vote finds the layout that more than half of the blocks' names fit, if any.
func vote(ctx context.Context, b backend.Backend, preferred flatfs.Layout) (found flatfs.Detection, err error) {
	votes, voters := map[ballot]int{}, 0
	layouts := []flatfs.Layout{preferred} // in order of preference, for ties
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil && (page.Folder == "" || !errors.Is(err, fs.ErrPermission)) { // the walk that follows reports those
			return found, err
		}
		for _, entry := range page.Entries {
			if entry.Type != backend.TypeFile {
				continue
			}
			fitting := layoutsThatFit(page.Path(entry))
			for _, layout := range fitting {
				if votes[ballotOf(layout)]++; votes[ballotOf(layout)] == 1 {
					layouts = append(layouts, layout)
				}
			}
			voters += min(len(fitting), 1)
		}
	}
	best := slices.MaxFunc(layouts, func(a, b flatfs.Layout) int { return votes[ballotOf(a)] - votes[ballotOf(b)] })
	if 2*votes[ballotOf(best)] > voters {
		found.Layout = best
	}
	return found, nil
}

func layoutsThatFit(path string) (layouts []flatfs.Layout) {
	folder, stem, extension := split(path)
	_, format := parseStem(stem)
	switch {
	case format == flatfs.CASL && folder == "":
		return []flatfs.Layout{{Format: flatfs.Flat}}
	case format == "", folder == "", format == flatfs.FlatFS && extension != dataExtension:
		return nil
	}
	for _, rule := range []func(int) *flatfs.ShardIdV1{flatfs.NextToLast, flatfs.Suffix, flatfs.Prefix} {
		if shard := rule(len(folder)); shard.Func()(stem) == folder {
			layouts = append(layouts, flatfs.Layout{Format: format, Shard: shard, Extension: extension})
		}
	}
	return layouts
}

// maxMarker is well above the size of any marker.
const maxMarker = 64 << 10

// isJSON tells a marker from a later release, or with a typing error, from a destroyed one.
func isJSON(ctx context.Context, b backend.Backend, name string) bool {
	content, err := b.Read(ctx, name, maxMarker)
	return err == nil && json.Valid(bytes.TrimPrefix(content, []byte("\ufeff")))
}

// MarkerSound says whether the layout's marker is there in a form that every
// reader takes. go-ds-flatfs forgives only spaces around SHARDING's text.
func MarkerSound(ctx context.Context, b backend.Backend, layout flatfs.Layout) (bool, error) {
	name, want, err := layout.Marker()
	if err != nil {
		return false, err
	}
	content, err := b.Read(ctx, name, maxMarker)
	if errors.Is(err, backend.ErrNotFound) || errors.Is(err, backend.ErrTooLarge) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if layout.Format == flatfs.FlatFS {
		return bytes.Equal(bytes.TrimSpace(content), bytes.TrimSpace(want)), nil
	}
	_, damage := flatfs.ParseMarker(name, content)
	return damage == nil, nil
}
