package convert

import (
	"cmp"
	"context"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/zeebo/xxh3"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// codecTable is the codecs under which the roots reach each block, sorted. It
// keeps 64 bits of a multihash. Should two blocks share those, one gets a
// wrong codec in its name, and is still found by multihash.
type codecTable []codecEntry

type codecEntry struct{ block, codec uint64 }

func entryOf(c cid.Cid) codecEntry { return codecEntry{xxh3.Hash(c.Hash()), c.Type()} }

func (a codecEntry) compare(b codecEntry) int {
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.codec, b.codec))
}

func (t codecTable) of(c cid.Cid) (codecs []uint64) {
	if len(t) == 0 {
		return nil
	}
	block := entryOf(c).block
	i, _ := slices.BinarySearchFunc(t, codecEntry{block: block}, codecEntry.compare)
	for ; i < len(t) && t[i].block == block; i++ {
		codecs = append(codecs, t[i].codec)
	}
	return codecs
}

// withoutLoneRaw sorts the table, and leaves out the blocks that are raw and nothing else.
func (t codecTable) withoutLoneRaw() (kept codecTable) {
	slices.SortFunc(t, codecEntry.compare)
	t = slices.Compact(t)
	for i, entry := range t {
		if entry.codec != cid.Raw || i > 0 && t[i-1].block == entry.block || i+1 < len(t) && t[i+1].block == entry.block {
			kept = append(kept, entry)
		}
	}
	return kept
}

// learnCodecs walks the roots, past any damage. It comes after the survey.
func (j *job) learnCodecs(ctx context.Context) error {
	if len(j.Roots) == 0 {
		return nil
	}
	advance := maintenance.StartPhase(j.Progress, "walk", 0)
	layouts := []flatfs.Layout{j.from}
	if j.undoing {
		layouts = append(layouts, j.To)
	}
	table := make(codecTable, 0, j.tally.Blocks)
	err := links.Walk(ctx, sourceBlocks{block.NewChecker(j.source, true), layouts}, links.NewSet(), j.Roots, j.source.Traits().Workers(), func(c cid.Cid, err error) error {
		if err != nil && !links.IsDamage(err) {
			return err
		} else if err != nil {
			j.plan.Unwalked++
		}
		table = append(table, entryOf(c))
		advance(1)
		return nil
	})
	slices.SortFunc(table, codecEntry.compare)
	j.plan.codecs = slices.Compact(table)
	return err
}

// sourceBlocks reads a directory that need not open as a store.
type sourceBlocks struct {
	checker *block.Checker
	layouts []flatfs.Layout
}

func (s sourceBlocks) Get(ctx context.Context, c cid.Cid) (data []byte, err error) {
	var paths []string
	for _, l := range s.layouts {
		paths = append(paths, layout.LikelyPaths(l, c)...)
	}
	err = block.Find(backend.ErrNotFound, paths, func(path string) error {
		data, err = s.checker.Read(ctx, path, c.Hash())
		return err
	})
	return data, err
}
