package layout

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
)

// Identity is the layout that the maintenance tools take a store to have.
type Identity struct {
	// Layout has no Format if nothing shows one.
	Layout Layout
	// Marked says that the store has one marker, which names Layout.
	Marked bool
	// Other is what a second marker declares, or zero. Blocks may have its names.
	Other Layout
}

// Identify is [Detect] for a store that may be damaged. Without a usable marker it
// takes the layout that the most names fit. fallback, which may be zero, decides
// where the store does not.
//
// An unfinished conversion, and a marker from a later release, are errors.
func Identify(ctx context.Context, b backend.Backend, fallback Layout) (Identity, error) {
	if err := checkNotConverting(ctx, b); err != nil {
		return Identity{}, err
	}
	sharding, err := ReadMarker(ctx, b, FlatFS)
	if err != nil {
		return Identity{}, err
	}
	casl, err := ReadMarker(ctx, b, CASL)
	if err != nil {
		return Identity{}, err
	}
	declared := cmp.Or(sharding.Layout, casl.Layout)
	if declared.Format != "" && sharding.Present != casl.Present {
		return confirmMarker(ctx, b, declared)
	}

	var id Identity
	if sharding.Layout.Format != "" && casl.Layout.Format != "" && (fallback.Equal(sharding.Layout) || fallback.Equal(casl.Layout)) {
		id.Layout = fallback // Kubo would refuse the other.
	} else {
		// In a tie CASL comes before FlatFS, which would lose the codecs.
		best, err := majority(ctx, b, fallback, casl.Layout, sharding.Layout)
		if err != nil {
			return id, err
		}
		id.Layout = best.layout
	}
	if id.Layout.Format == "" { // There are no blocks, but there may be FlatFS keys of another kind.
		found, err := detectByNames(ctx, b)
		if err != nil && !errors.Is(err, ErrMixedLayouts) {
			return id, err
		}
		if id.Layout = found.Layout; id.Layout.Format == "" || id.Layout.Format == Flat {
			id.Layout = cmp.Or(fallback, declared, defaultOf(sharding, FlatFS), defaultOf(casl, CASL), id.Layout)
		}
		if id.Layout.Format == "" {
			return id, err
		}
	}
	if id.Other = sharding.Layout; id.Layout.Format == FlatFS {
		id.Other = casl.Layout
	}
	return id, nil
}

// defaultOf is the layout for a store that has a damaged marker and no blocks.
func defaultOf(m Marker, format Format) (l Layout) {
	if m.Present {
		l, _ = Layout{Format: format}.Normalize()
	}
	return l
}

// confirmMarker identifies a store that has one readable marker. The marker is
// overruled only if no file is where it says, and the blocks are CASL files with
// an extension that it does not name: a repair would take those for strays.
func confirmMarker(ctx context.Context, b backend.Backend, declared Layout) (Identity, error) {
	marked := Identity{Layout: declared, Marked: true}
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil && !unreadableDir(page, err) {
			return Identity{}, err
		}
		for _, entry := range page.Entries {
			if _, err := declared.parsePath(page.Path(entry)); err == nil && entry.Type == backend.TypeFile {
				return marked, nil
			}
		}
	}
	best, err := majority(ctx, b)
	if best.layout.Format == CASL && Recognize(declared, best.sample[0]).Placement == Stray && best.holdsBlocks(ctx, b) {
		return Identity{Layout: best.layout}, nil
	}
	return marked, err
}

// majority finds the layout that the most names fit, or returns zero. Ties go to the
// first of preferred, and then to the shorter extension, since the longer may be a backup's.
func majority(ctx context.Context, b backend.Backend, preferred ...Layout) (candidate, error) {
	s := survey{formatOf: looseFormat, skip: unreadableDir}
	if err := s.run(ctx, b); err != nil {
		return candidate{}, err
	}
	rank := func(c *candidate) int {
		if i := slices.IndexFunc(preferred, c.layout.Equal); i >= 0 {
			return i
		}
		if c.layout.Format == Flat {
			return maxNameLength
		}
		return len(preferred) + len(c.layout.Extension)
	}
	slices.SortStableFunc(s.candidates, func(a, b *candidate) int { return cmp.Or(b.files-a.files, rank(a)-rank(b)) })
	for _, c := range s.candidates {
		// People name archives and downloads after CIDs too.
		if c.layout.Format != Flat || c.holdsBlocks(ctx, b) {
			return *c, nil
		}
	}
	return candidate{}, nil
}

// looseFormat counts every name of a block, however it is spelled.
func looseFormat(dir, _, extension string, name Name) Format {
	switch {
	case dir == "" && name.format == CASL:
		return Flat
	case dir == "", name.format == FlatFS && extension != flatFSExtension:
		return ""
	}
	return name.format
}

// unreadableDir picks the errors that identification passes over. The walk that follows reports them.
func unreadableDir(page backend.Page, err error) bool {
	return page.Dir != "" && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EIO))
}

func (c candidate) holdsBlocks(ctx context.Context, b backend.Backend) bool {
	return slices.ContainsFunc(c.sample, func(path string) bool {
		_, err := block.MatchFile(ctx, b, path, Recognize(c.layout, path).CID)
		return err == nil
	})
}
