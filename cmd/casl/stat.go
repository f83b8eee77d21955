package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/ipfs/go-cid"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/maintenance"
)

func (a *app) statCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "stat [CID...]",
		Short: "Describe the store, or some of its blocks",
		Long: `Describe the store: its layout, counts, bytes, block sizes, codecs and shard
balance, and whether a deeper shard function is due. No block is read.

With CIDs, or - for a list on stdin, print each block's size and path instead.`,
		Example: `  casl --store ~/.ipfs stat
  casl stat bafkreibm6jg3ux5qumhcn2b3flc3tyu6dmlb4xa7u5bf44yegnrjhc4yeq`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			var cids []cid.Cid
			if len(args) > 0 {
				if cids, err = a.cids(args); err != nil {
					return err
				}
			}
			return a.withStore(ctx, toRead, func(store *flatfs.Store) error {
				if len(args) > 0 {
					return a.statBlocks(ctx, store, cids)
				}
				stats, err := withPhases(a, func(progress maintenance.Progress) (fsck.Stats, error) { return fsck.Stat(ctx, store, progress) })
				if err != nil {
					return err
				}
				return a.printStats(store.Backend().Location(""), stats)
			})
		},
	})
}

func (a *app) statBlocks(ctx context.Context, store *flatfs.Store, cids []cid.Cid) (answer error) {
	for _, c := range cids {
		file, err := store.Stat(ctx, c)
		if errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) {
			a.warn("%v", links.Wrap(c, err))
			answer = errNo
			continue
		}
		if err == nil {
			err = a.printFile(file)
		}
		if err != nil {
			return err
		}
	}
	return answer
}

func (a *app) printStats(place string, stats fsck.Stats) error {
	codecs, deeper := map[string]fsck.Tally{}, ""
	for codec, tally := range stats.Codecs {
		codecs[display.Codec(codec)] = tally
	}
	if stats.Deeper != nil {
		deeper = stats.Deeper.Short()
	}
	return a.result(struct {
		Store     string                `json:"store"`
		Layout    flatfs.Format         `json:"layout"`
		Shard     string                `json:"shard"`
		Extension string                `json:"extension"`
		Blocks    int64                 `json:"blocks"`
		Files     int64                 `json:"files"`
		Bytes     int64                 `json:"bytes"`
		Others    int64                 `json:"others"`
		Sizes     []fsck.SizeClass      `json:"sizes"`
		Codecs    map[string]fsck.Tally `json:"codecs,omitempty"`
		Shards    fsck.Balance          `json:"shards"`
		Deeper    string                `json:"deeperShard,omitempty"`
	}{
		place, stats.Layout.Format, stats.Layout.Shard.Short(), stats.Layout.Extension, stats.Blocks, stats.Files,
		stats.Bytes, stats.Others, append([]fsck.SizeClass{}, stats.Sizes...), codecs, stats.Shards, deeper,
	}, statsText(place, stats))
}

func statsText(place string, stats fsck.Stats) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	row := func(label string, tally fsck.Tally) {
		const width = 30
		bar := strings.Repeat("#", int((tally.Files*width+stats.Files-1)/stats.Files))
		add("  %-14s %10d %9s  %s", label, tally.Files, humanize.IBytes(uint64(tally.Bytes)), bar)
	}
	add("store   %s", printable(place))
	add("layout  %s", stats.Layout)
	add("blocks  %d", stats.Blocks)
	if stats.Files != stats.Blocks {
		add("files   %d, as some blocks have several codecs", stats.Files)
	}
	add("bytes   %d (%s)", stats.Bytes, humanize.IBytes(uint64(stats.Bytes)))
	if stats.Others > 0 {
		add("others  %d, which `casl verify` names", stats.Others)
	}
	if stats.Files == 0 {
		return strings.Join(lines, "\n")
	}
	add("shards  %d in use, with %d to %d files each (mean %.1f)", stats.Shards.Folders, stats.Shards.Fewest, stats.Shards.Most, stats.Shards.Mean)
	add("sizes")
	for _, class := range stats.Sizes {
		if class.UpTo == 0 {
			row("empty", class.Tally)
		} else {
			row("up to "+strings.Replace(humanize.IBytes(uint64(class.UpTo)), ".0", "", 1), class.Tally)
		}
	}
	if stats.Codecs == nil {
		add("codecs  not kept by FlatFS")
	} else {
		add("codecs")
	}
	for _, codec := range slices.Sorted(maps.Keys(stats.Codecs)) {
		row(display.Codec(codec), stats.Codecs[codec])
	}
	if stats.Deeper != nil {
		deeper := stats.Layout
		deeper.Shard = stats.Deeper
		add("\nA deeper shard function is due: casl convert %s", convertFlags(deeper))
	}
	return strings.Join(lines, "\n")
}
