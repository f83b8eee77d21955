package layout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caslfs/flatfs/backend"
)

// Detection is what a directory turned out to be.
type Detection struct {
	// Layout has no Format if nothing in the directory looks like a block.
	Layout Layout
	// Marked says that a marker file decided, and the names were not read.
	Marked bool
	// Empty says that the directory holds nothing but hidden entries and lost+found.
	Empty bool
	// Codecs are those in the names of an unmarked CASL tree.
	Codecs []uint64
}

// Detect finds a directory's layout as the spec says: from its marker or,
// without one, from names that all agree. It writes nothing.
func Detect(ctx context.Context, b backend.Backend) (Detection, error) {
	if l, err := Declared(ctx, b); err != nil || l.Format != "" {
		return Detection{Layout: l, Marked: err == nil}, err
	}
	found, err := detectByNames(ctx, b)
	if found.Empty {
		return found, err
	}
	// What we saw may be a store that another process has just made.
	if l, err := Declared(ctx, b); err != nil || l.Format != "" {
		return Detection{Layout: l, Marked: err == nil}, err
	}
	return found, err
}

// detectByNames fails with [ErrMixedLayouts] unless one layout fits all the names that count.
func detectByNames(ctx context.Context, b backend.Backend) (Detection, error) {
	s := survey{formatOf: strictFormat}
	if err := s.run(ctx, b); err != nil {
		return Detection{}, err
	}
	if s.unanimous == nil {
		return Detection{Empty: !s.occupied}, nil
	}
	best := s.unanimous[0]
	if s.dissent != nil {
		return Detection{}, fmt.Errorf("%s: %w: %q is %s, and %q is %s", b.Location(""), ErrMixedLayouts,
			best.sample[0], best.layout, s.dissent.sample[0], s.dissent.layout)
	}
	return Detection{Layout: best.layout, Codecs: slices.Sorted(maps.Keys(s.codecs))}, nil
}

// strictFormat counts the names that a store itself would write.
func strictFormat(dir, stem, extension string, name Name) Format {
	switch {
	case dir == "":
		return looseFormat(dir, stem, extension, name)
	case name.exact && name.format != FlatFS:
		return name.format
	case extension == flatFSExtension && validKey(stem):
		return FlatFS
	}
	return ""
}
