package maintenance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// maxKeptCodecs is the longest codec table that is left alone. It is above the
// limit for puts, because a store that really has a dozen codecs, as Ethereum's
// data does, would lose more by giving up its names than it gains in speed.
const maxKeptCodecs = 16

// TrimCodecs shortens a CASL store's codec table, each entry of which slows every
// miss, and returns how many codecs it took out. The unused ones go first. If that
// is not enough, it keeps the familiar codecs and the most used rare ones, and gives
// the other blocks the raw name, calling renamed from several goroutines.
//
// It needs exclusive access, and may be cut off at any point and run again.
func TrimCodecs(ctx context.Context, m *Mover, l flatfs.Layout, renamed func(c cid.Cid, from, to string)) (int, error) {
	if l.Format != flatfs.CASL {
		return 0, nil
	}
	table, err := layout.LoadCodecs(ctx, m.Backend, nil)
	if err != nil || table.Files() <= maxKeptCodecs {
		return 0, err
	}
	uses, err := CountCodecs(ctx, m.Backend, l)
	if err != nil {
		return 0, err
	}
	dropped := codecsToDrop(table.Known()[len(layout.CommonCodecs):], uses)
	err = RepeatUntilUnchanged(m.Backend, func() (bool, error) {
		var changed atomic.Bool
		err := walkBlocks(ctx, m.Backend, l, func(ctx context.Context, path string, c cid.Cid) error {
			if !dropped[c.Type()] {
				return nil
			}
			raw, err := l.Path(cid.NewCidV1(cid.Raw, c.Hash()))
			if err == nil {
				err = m.Move(ctx, path, raw, c)
			}
			if errors.Is(err, backend.ErrNotFound) { // it was listed twice, or is no file
				return nil
			} else if err == nil {
				changed.Store(!m.DryRun)
				renamed(c, path, raw)
			}
			return err
		})
		return changed.Load(), err
	})
	if err != nil || m.DryRun {
		return len(dropped), err
	}
	if err := m.Backend.Sync(ctx); err != nil { // no name may outlive its codec's record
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

// CountCodecs says how many of a CASL store's names have each codec.
func CountCodecs(ctx context.Context, b backend.Backend, l flatfs.Layout) (map[uint64]int64, error) {
	var mu sync.Mutex
	uses := map[uint64]int64{}
	return uses, walkBlocks(ctx, b, l, func(_ context.Context, _ string, c cid.Cid) error {
		mu.Lock()
		defer mu.Unlock()
		uses[c.Type()]++
		return nil
	})
}

// walkBlocks visits the entries that have a block's path. It fails unless it can read every shard.
func walkBlocks(ctx context.Context, b backend.Backend, l flatfs.Layout, visit func(ctx context.Context, path string, c cid.Cid) error) error {
	return Walker{Backend: b, OnDirError: func(dir string, err error) error {
		if layout.IsShard(l, dir) {
			return err
		}
		return nil
	}}.Walk(ctx, func(ctx context.Context, path string, _ backend.Entry) error {
		if c, err := l.CID(path); err == nil {
			return visit(ctx, path, c)
		}
		return nil
	})
}
