package maintenance

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Identity is the layout that the tools take a store to have.
type Identity struct {
	// Layout has no Format if nothing shows one.
	Layout flatfs.Layout
	// Marked says that the store has one marker, which names Layout.
	Marked bool
	// Other is what a second marker declares, or zero. Blocks may have its names.
	Other flatfs.Layout
}

// Identify finds the layout of a store, even one that does not open. Without a
// usable marker it goes by the names, and files that are out of place do not
// stop it. fallback, which may be zero, settles what the store leaves open.
//
// An unfinished conversion, and a marker from a later release, are errors.
func Identify(ctx context.Context, b backend.Backend, fallback flatfs.Layout) (Identity, error) {
	if _, err := b.Stat(ctx, flatfs.ConvertingFile); !errors.Is(err, backend.ErrNotFound) {
		_, detectErr := flatfs.Detect(ctx, b) // which words the error
		return Identity{}, cmp.Or(detectErr, err, flatfs.ErrConverting)
	}
	sharding, err := ReadMarker(ctx, b, flatfs.FlatFS)
	if err != nil {
		return Identity{}, err
	}
	casl, err := ReadMarker(ctx, b, flatfs.CASL)
	if err != nil {
		return Identity{}, err
	}
	declared := cmp.Or(sharding.Layout, casl.Layout)
	if declared.Format != "" {
		// A marker that no file agrees with may be the wrong one, so look further.
		if agreed, err := anyAtHome(ctx, b, declared); err != nil || agreed && sharding.Present != casl.Present {
			return Identity{Layout: declared, Marked: true}, err
		}
	}
	votes, err := vote(ctx, b)
	if err != nil {
		return Identity{}, err
	}
	if declared.Format != "" && sharding.Present != casl.Present {
		return votes.againstMarker(ctx, declared), nil
	}

	var id Identity
	if sharding.Layout.Format != "" && casl.Layout.Format != "" && (fallback.Equal(sharding.Layout) || fallback.Equal(casl.Layout)) {
		id.Layout = fallback // Kubo would refuse the other
	} else {
		// In a tie CASL comes before FlatFS, which would lose the codecs.
		id.Layout = votes.winner(ctx, fallback, casl.Layout, sharding.Layout)
	}
	if id.Layout.Format == "" { // it knows stores of other keys than multihashes
		found, err := flatfs.DetectByNames(ctx, b)
		if err != nil && !errors.Is(err, flatfs.ErrMixedLayouts) {
			return id, err
		}
		if id.Layout = found.Layout; id.Layout.Format == "" || id.Layout.Format == flatfs.Flat {
			id.Layout = cmp.Or(fallback, declared, defaultOf(sharding, flatfs.FlatFS), defaultOf(casl, flatfs.CASL), id.Layout)
		}
		if id.Layout.Format == "" {
			return id, err
		}
	}
	if id.Other = sharding.Layout; id.Layout.Format == flatfs.FlatFS {
		id.Other = casl.Layout
	}
	return id, nil
}

// defaultOf is the layout for a store that has a damaged marker and no blocks.
func defaultOf(m Marker, format flatfs.Format) (layout flatfs.Layout) {
	if m.Present {
		layout, _ = flatfs.Layout{Format: format}.Normalize()
	}
	return layout
}

// anyAtHome says whether some file is where the layout would keep it.
func anyAtHome(ctx context.Context, b backend.Backend, layout flatfs.Layout) (found bool, err error) {
	err = eachFile(ctx, b, func(path string) bool {
		_, err := layout.Key(path)
		found = err == nil
		return !found
	})
	return found, err
}

// eachFile passes over a directory that it may not read: the walk that follows reports those.
func eachFile(ctx context.Context, b backend.Backend, visit func(path string) (more bool)) error {
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil && (page.Dir == "" || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EIO)) {
			return err
		}
		for _, entry := range page.Entries {
			if entry.Type == backend.TypeFile && !visit(page.Path(entry)) {
				return nil
			}
		}
	}
	return nil
}
