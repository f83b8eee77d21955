package flatfs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caslfs/flatfs/backend"
)

// Detection is what a folder turned out to be.
type Detection struct {
	// Layout has no Format if nothing in the folder looks like a block.
	Layout Layout
	// Marked says that a marker file decided, and the names were not read.
	Marked bool
	// Empty says that the folder holds nothing but hidden entries and lost+found.
	Empty bool
	// Codecs are those in the names of an unmarked CASL tree.
	Codecs []uint64
}

// Detect finds a folder's layout from its marker or, without one, as
// [DetectByNames] does. It writes nothing.
func Detect(ctx context.Context, b backend.Backend) (Detection, error) {
	layout, err := readMarker(ctx, b)
	if err != nil || layout.Format != "" {
		return Detection{Layout: layout, Marked: err == nil}, err
	}
	found, err := DetectByNames(ctx, b)
	if found.Empty {
		return found, err
	}
	// What we saw may be a store that another process has just made.
	if layout, err := readMarker(ctx, b); err != nil || layout.Format != "" {
		return Detection{Layout: layout, Marked: err == nil}, err
	}
	return found, err
}

// DetectByNames finds a folder's layout from all its file names. Names that fit
// two different layouts are [ErrMixedLayouts]; those that fit none are ignored.
func DetectByNames(ctx context.Context, b backend.Backend) (Detection, error) {
	s := survey{empty: true, tallies: map[nameShape]*tally{}, codecs: map[uint64]bool{}}
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil {
			return Detection{}, err
		}
		for _, entry := range page.Entries {
			s.add(page, entry)
		}
	}
	layout, err := s.verdict()
	if err != nil {
		return Detection{}, fmt.Errorf("%s: %w", b.Location(""), err)
	}
	return Detection{Layout: layout, Empty: s.empty, Codecs: slices.Sorted(maps.Keys(s.codecs))}, nil
}

// shardRules is in order of preference, for names that fit several.
var shardRules = [...]string{nextToLastShard, suffixShard, prefixShard}

// nameShape is all that one file says about the layout.
type nameShape struct {
	format      Format
	extension   string
	shardLength int
	fits        [len(shardRules)]bool
}

func (n nameShape) layout(rule int) Layout {
	if n.format == Flat {
		return Layout{Format: Flat}
	}
	return Layout{Format: n.format, Shard: &ShardIdV1{shardRules[rule], n.shardLength}, Extension: n.extension}
}

func (n nameShape) fitsLayout(l Layout) bool {
	for rule, fits := range n.fits {
		if fits && n.layout(rule).Equal(l) {
			return true
		}
	}
	return false
}

type tally struct {
	files   int
	example string
}

type survey struct {
	empty   bool
	tallies map[nameShape]*tally
	codecs  map[uint64]bool
}

func (s *survey) add(page backend.Page, entry backend.Entry) {
	if entry.Name[0] == '.' || entry.Name == "lost+found" {
		return
	}
	s.empty = false
	if entry.Type != backend.TypeFile {
		return
	}
	shape, ok := s.shapeOf(page.Dir, entry.Name)
	if !ok {
		return
	}
	if s.tallies[shape] == nil {
		s.tallies[shape] = &tally{example: page.Path(entry)}
	}
	s.tallies[shape].files++
}

func (s *survey) shapeOf(folder, file string) (shape nameShape, ok bool) {
	name, _, _ := strings.Cut(file, ".")
	if folder == "" {
		_, err := DecodeCID(name)
		return nameShape{format: Flat, fits: [len(shardRules)]bool{true}}, err == nil
	}
	shape = nameShape{extension: file[len(name):], shardLength: len(folder)}
	for i, rule := range shardRules {
		shape.fits[i] = (&ShardIdV1{rule, len(folder)}).holds(folder, name)
	}
	if !slices.Contains(shape.fits[:], true) {
		return shape, false
	}
	var buf [64]byte
	switch codec, hash := parseCASLName(buf[:0], name); {
	case hash != nil:
		shape.format = CASL
		s.codecs[codec] = true
	case strings.HasPrefix(name, "B") && multihashOfKey(buf[:0], name[1:]) != nil:
		shape.format = Helia
	case shape.extension == flatFSExtension && validKey(name):
		shape.format = FlatFS
	}
	return shape, shape.format != ""
}

// verdict picks the layout that the most names fit, if the rest fit it too.
func (s *survey) verdict() (best Layout, err error) {
	shapes := slices.SortedFunc(maps.Keys(s.tallies), func(a, b nameShape) int {
		return cmp.Or(s.tallies[b].files-s.tallies[a].files, cmp.Compare(s.tallies[a].example, s.tallies[b].example))
	})
	if len(shapes) == 0 {
		return Layout{}, nil
	}
	most := 0
	for rule, fits := range shapes[0].fits {
		files := 0
		for _, shape := range shapes {
			if fits && shape.fitsLayout(shapes[0].layout(rule)) {
				files += s.tallies[shape].files
			}
		}
		if files > most {
			best, most = shapes[0].layout(rule), files
		}
	}
	for _, shape := range shapes {
		if !shape.fitsLayout(best) {
			return Layout{}, fmt.Errorf("%w: %q is %s, and %q is %s", ErrMixedLayouts,
				s.tallies[shapes[0]].example, best, s.tallies[shape].example, shape.layout(slices.Index(shape.fits[:], true)))
		}
	}
	return best, nil
}
