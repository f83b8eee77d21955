package maintenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// samples is how many files of a layout are hashed to see whether they are blocks.
const samples = 16

// candidate is a layout, and the files whose names fit it.
type candidate struct {
	layout flatfs.Layout
	files  int
	sample []string
}

// votes has a candidate for each layout that some block's name fits.
type votes struct {
	backend    backend.Backend
	candidates []*candidate
}

func vote(ctx context.Context, b backend.Backend) (votes, error) {
	type key struct {
		format    flatfs.Format
		shard     flatfs.ShardIdV1
		extension string
	}
	v, byLayout := votes{backend: b}, map[key]*candidate{}
	err := eachFile(ctx, b, func(path string) bool {
		for _, layout := range layoutsThatFit(path) {
			k := key{layout.Format, *cmp.Or(layout.Shard, &flatfs.ShardIdV1{}), layout.Extension}
			c := byLayout[k]
			if c == nil {
				c = &candidate{layout: layout}
				byLayout[k], v.candidates = c, append(v.candidates, c)
			}
			if c.files++; len(c.sample) < samples {
				c.sample = append(c.sample, path)
			}
		}
		return true
	})
	return v, err
}

// winner is the layout that the most names fit, or zero. Ties go to the first of
// preferred, and then to the shorter extension, since the longer may be a backup's.
func (v votes) winner(ctx context.Context, preferred ...flatfs.Layout) flatfs.Layout {
	rank := func(c *candidate) int {
		if i := slices.IndexFunc(preferred, c.layout.Equal); i >= 0 {
			return i
		}
		if c.layout.Format == flatfs.Flat {
			return maxName
		}
		return len(preferred) + len(c.layout.Extension)
	}
	slices.SortStableFunc(v.candidates, func(a, b *candidate) int { return cmp.Or(b.files-a.files, rank(a)-rank(b)) })
	for _, c := range v.candidates {
		// People name archives and downloads after CIDs too.
		if c.layout.Format != flatfs.Flat || v.holdsBlocks(ctx, c) {
			return c.layout
		}
	}
	return flatfs.Layout{}
}

// againstMarker identifies a store in which no file is where its one marker says.
// The marker stands if the blocks can be told as misplaced. With an extension
// that it does not name they would pass for strays, so then the names decide.
func (v votes) againstMarker(ctx context.Context, declared flatfs.Layout) Identity {
	named := v.winner(ctx)
	for _, c := range v.candidates {
		if c.layout == named && named.Format == flatfs.CASL && Recognize(declared, c.sample[0]).Standing == Stray && v.holdsBlocks(ctx, c) {
			return Identity{Layout: named}
		}
	}
	return Identity{Layout: declared, Marked: true}
}

func (v votes) holdsBlocks(ctx context.Context, c *candidate) bool {
	return slices.ContainsFunc(c.sample, func(path string) bool {
		_, err := Check(ctx, v.backend, path, Recognize(c.layout, path).CID)
		return err == nil
	})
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
