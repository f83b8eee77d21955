package layout

import (
	"context"
	"slices"

	"github.com/caslfs/flatfs/backend"
)

// A survey counts how many of a directory's names fit each layout. [Detect] wants
// all of them to fit one, and [Identify] goes by the majority.
type survey struct {
	// formatOf decides which files count, and for which format. It returns "" for the rest.
	formatOf func(dir, stem, extension string, name Name) Format
	// skip, if set, picks the listing errors to pass over.
	skip func(backend.Page, error) bool

	// occupied says that there is something other than hidden entries and lost+found.
	occupied bool
	// candidates has every layout that some name fits, in the order that they were met.
	candidates []*candidate
	byLayout   map[layoutKey]*candidate
	// unanimous is the candidates that all names fit, up to the first name that fits none of
	// them. dissent is a candidate of that name, with its path as the sample.
	unanimous []*candidate
	dissent   *candidate
	// codecs are those in the CASL names.
	codecs map[uint64]bool
}

// candidate is a layout, and the files whose names fit it.
type candidate struct {
	layout Layout
	files  int
	sample []string
}

// sampleSize is how many paths a candidate keeps, for messages and for hashing.
const sampleSize = 16

// layoutKey is a Layout that can be compared.
type layoutKey struct {
	format    Format
	shard     Shard
	extension string
}

func (s *survey) run(ctx context.Context, b backend.Backend) error {
	s.byLayout, s.codecs = map[layoutKey]*candidate{}, map[uint64]bool{}
	for page, err := range b.List(ctx, backend.ListOptions{}) {
		if err != nil && (s.skip == nil || !s.skip(page, err)) {
			return err
		}
		for _, entry := range page.Entries {
			if !backend.Visible(entry.Name) {
				continue
			}
			s.occupied = true
			if entry.Type == backend.TypeFile {
				s.add(page, entry)
			}
		}
	}
	return nil
}

func (s *survey) add(page backend.Page, entry backend.Entry) {
	stem, extension := splitName(entry.Name)
	name := parseStem(stem)
	format := s.formatOf(page.Dir, stem, extension, name)
	var fits []*candidate
	if format == Flat {
		fits = append(fits, s.candidate(layoutKey{format: Flat}))
	}
	for _, rule := range [...]string{nextToLastShard, suffixShard, prefixShard} { // in order of preference
		if shard := (Shard{rule, len(page.Dir)}); format != "" && format != Flat && shard.holds(page.Dir, stem) {
			fits = append(fits, s.candidate(layoutKey{format, shard, extension}))
		}
	}
	if len(fits) == 0 {
		return
	}
	for _, c := range fits {
		if c.files++; len(c.sample) < sampleSize {
			c.sample = append(c.sample, page.Path(entry))
		}
	}
	if format == CASL {
		s.codecs[name.CID.Type()] = true
	}
	switch fitsToo := func(c *candidate) bool { return slices.Contains(fits, c) }; {
	case s.unanimous == nil:
		s.unanimous = slices.Clone(fits)
	case s.dissent != nil:
	case slices.ContainsFunc(s.unanimous, fitsToo):
		s.unanimous = slices.DeleteFunc(s.unanimous, func(c *candidate) bool { return !fitsToo(c) })
	default:
		s.dissent = &candidate{layout: fits[0].layout, sample: []string{page.Path(entry)}}
	}
}

func (s *survey) candidate(key layoutKey) *candidate {
	if s.byLayout[key] == nil {
		c := &candidate{layout: Layout{Format: key.format, Extension: key.extension}}
		if key.format != Flat {
			c.layout.Shard = new(key.shard)
		}
		s.byLayout[key], s.candidates = c, append(s.candidates, c)
	}
	return s.byLayout[key]
}
