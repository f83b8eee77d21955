package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// maxKeptCodecs is the longest codec table that is left alone. It is above the
// limit for puts, because a store that really has a dozen codecs, as Ethereum's
// data does, would lose more by giving up its names than it gains in speed.
const maxKeptCodecs = 16

// CodecTrimmer shortens a CASL store's codec table, each entry of which slows every
// miss. It needs exclusive access, and may be cut off at any point and run again.
type CodecTrimmer struct {
	Shelf  *Shelf
	Layout flatfs.Layout
	DryRun bool
	// Renamed hears of each file that gets the raw name, one at a time.
	Renamed func(c cid.Cid, from, to string)
}

// Trim takes the unused codecs out of a table that is too long. If that is not
// enough, it keeps the familiar codecs and the most used rare ones, and gives the
// other blocks the raw name. It returns how many codecs it took out.
func (t CodecTrimmer) Trim(ctx context.Context) (int, error) {
	if t.Layout.Format != flatfs.CASL {
		return 0, nil
	}
	table, err := layout.LoadCodecs(ctx, t.Shelf.Backend, nil)
	if err != nil || table.Files() <= maxKeptCodecs {
		return 0, err
	}
	uses, err := t.walk(ctx, nil)
	if err != nil {
		return 0, err
	}
	dropped := codecsToDrop(table.Known()[len(layout.CommonCodecs):], uses)
	// The last pass finds nothing, as some file systems leave names out of a changing directory.
	for pass := 1; anyUsed(dropped, uses); pass++ {
		if pass > 10 {
			return 0, fmt.Errorf("%s: files keep appearing; stop what writes to the store, and run this again", t.Shelf.Backend.Location(""))
		}
		if uses, err = t.walk(ctx, dropped); err != nil {
			return 0, err
		}
		if t.DryRun {
			break
		}
	}
	if t.DryRun {
		return len(dropped), nil
	}
	if err := t.Shelf.Backend.Sync(ctx); err != nil { // no name may outlive its codec's record
		return 0, err
	}
	return len(dropped), table.Drop(ctx, dropped)
}

// codecsToDrop prefers, of two that are used as much, to keep the earlier.
func codecsToDrop(recorded []uint64, uses map[uint64]int64) map[uint64]bool {
	dropped := map[uint64]bool{}
	var rare []uint64
	for _, codec := range recorded {
		if uses[codec] == 0 {
			dropped[codec] = true
		} else if layout.RareCodec(codec) {
			rare = append(rare, codec)
		}
	}
	if len(recorded)-len(dropped) > maxKeptCodecs {
		slices.SortStableFunc(rare, func(a, b uint64) int { return cmp.Compare(uses[b], uses[a]) })
		for _, codec := range rare[layout.MaxRareCodecs:] {
			dropped[codec] = true
		}
	}
	return dropped
}

func anyUsed(codecs map[uint64]bool, uses map[uint64]int64) bool {
	for codec := range codecs {
		if uses[codec] > 0 {
			return true
		}
	}
	return false
}

// walk counts the names with each codec, and changes those with a dropped one to raw.
func (t CodecTrimmer) walk(ctx context.Context, dropped map[uint64]bool) (map[uint64]int64, error) {
	var mu sync.Mutex
	uses := map[uint64]int64{}
	walker := Walker{Backend: t.Shelf.Backend, Unlisted: func(dir string, err error) error {
		if layout.IsShard(t.Layout, dir) {
			return err
		}
		return nil
	}}
	err := walker.Each(ctx, func(ctx context.Context, path string, kind backend.EntryType) error {
		c, err := t.Layout.CID(path)
		if err != nil || kind != backend.TypeFile {
			return nil // a stray
		}
		var raw string
		if dropped[c.Type()] {
			if raw, err = t.Layout.Path(cid.NewCidV1(cid.Raw, c.Hash())); err == nil && !t.DryRun {
				err = t.Shelf.Move(ctx, path, raw, c)
			}
			if errors.Is(err, backend.ErrNotFound) { // it was listed twice
				return nil
			} else if err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if uses[c.Type()]++; raw != "" {
			t.Renamed(c, path, raw)
		}
		return nil
	})
	return uses, err
}
