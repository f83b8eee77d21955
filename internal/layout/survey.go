package layout

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/caslfs/flatfs/backend"
)

// A survey counts how many of a directory's names fit each layout. [Detect] wants
// all of them to fit one, and [Identify] goes by the majority.
type survey struct {
	// formatOf decides which files count, and for which format. It returns "" for the rest.
	formatOf func(dir, stem, extension string, name Name) Format

	// occupied says that there is something other than hidden entries and lost+found.
	occupied bool
	groups   map[shape]*group
	// codecs are those in the CASL names.
	codecs map[uint64]bool
}

// sampleSize is how many paths a group keeps, for messages and for hashing.
const sampleSize = 16

// shardRules is in order of preference, for names that fit several.
var shardRules = [...]string{nextToLastShard, suffixShard, prefixShard}

// shape is all that one file says about the layout.
type shape struct {
	format      Format
	extension   string
	shardLength int
	fits        [len(shardRules)]bool
}

// group is the files of one shape.
type group struct {
	layouts []Layout
	files   int
	sample  []string
}

// candidate is a layout, and the files whose names fit it.
type candidate struct {
	layout Layout
	files  int
	sample []string
}

// takeSurvey lists b. It passes over the errors that skip, which may be nil, picks.
func takeSurvey(ctx context.Context, b backend.Backend, formatOf func(dir, stem, extension string, name Name) Format, skip func(backend.Page, error) bool) (*survey, error) {
	s := &survey{formatOf: formatOf, groups: map[shape]*group{}, codecs: map[uint64]bool{}}
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil && (skip == nil || !skip(page, err)) {
			return nil, err
		}
		for _, entry := range page.Entries {
			if entry.Name[0] == '.' || entry.Name == LostAndFound {
				continue
			}
			s.occupied = true
			if entry.Type == backend.TypeFile {
				s.add(page, entry)
			}
		}
	}
	return s, nil
}

func (s *survey) add(page backend.Page, entry backend.Entry) {
	stem, extension := splitName(entry.Name)
	file := shape{extension: extension, shardLength: len(page.Dir)}
	for i, rule := range shardRules {
		file.fits[i] = (&Shard{rule, len(page.Dir)}).holds(page.Dir, stem)
	}
	if !slices.Contains(file.fits[:], true) {
		return
	}
	name := parseStem(stem)
	switch file.format = s.formatOf(page.Dir, stem, extension, name); file.format {
	case "":
		return
	case Flat:
		file.extension = ""
	case CASL:
		s.codecs[name.CID.Type()] = true
	}
	g := s.groups[file]
	if g == nil {
		g = &group{layouts: file.layouts()}
		s.groups[file] = g
	}
	if g.files++; len(g.sample) < sampleSize {
		g.sample = append(g.sample, page.Path(entry))
	}
}

func (s shape) layouts() (layouts []Layout) {
	if s.format == Flat {
		return []Layout{{Format: Flat}}
	}
	for i, rule := range shardRules {
		if s.fits[i] {
			layouts = append(layouts, Layout{Format: s.format, Shard: &Shard{rule, s.shardLength}, Extension: s.extension})
		}
	}
	return layouts
}

// largestFirst orders the groups in a way that does not depend on the map's order.
func (s *survey) largestFirst() []*group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b *group) int {
		return cmp.Or(b.files-a.files, cmp.Compare(a.sample[0], b.sample[0]))
	})
}

// candidates is every layout that some name fits, those that the most names fit first.
func (s *survey) candidates() (all []*candidate) {
	type key struct{ text, extension string }
	byLayout := map[key]*candidate{}
	for _, g := range s.largestFirst() {
		for _, l := range g.layouts {
			k := key{l.String(), l.Extension}
			if byLayout[k] == nil {
				byLayout[k] = &candidate{layout: l}
				all = append(all, byLayout[k])
			}
			byLayout[k].files += g.files
			byLayout[k].sample = append(byLayout[k].sample, g.sample...)
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return b.files - a.files })
	return all
}
