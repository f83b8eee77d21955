package fsck

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// crowdedDir is the number of files past which listing and backing up one
// directory gets slow. next-to-last/2 reaches it at about ten million blocks.
const crowdedDir = 10_000

// Stats describes what a store holds, from names and sizes alone.
type Stats struct {
	Layout flatfs.Layout
	// Blocks counts a CASL block once, and Files once for each of its codecs.
	Blocks, Files int64
	// Bytes is the total size of those files.
	Bytes int64
	// Others is the number of files in the directories that are no blocks of the store.
	Others int64
	// Sizes has the classes that are not empty, smallest first.
	Sizes []SizeClass
	// Codecs is nil for FlatFS, which keeps none.
	Codecs map[uint64]Tally
	Shards Balance
	// Deeper is a shard function that is due, or nil.
	Deeper *flatfs.ShardIdV1
}

// Tally is a number of files and their total size.
type Tally struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

func (t Tally) plus(size int64) Tally { return Tally{t.Files + 1, t.Bytes + size} }

// SizeClass is the files of at most UpTo bytes that fit no smaller class.
// The limits are 0, 1 KiB, 4 KiB, 16 KiB and so on.
type SizeClass struct {
	UpTo int64 `json:"upTo"`
	Tally
}

// Balance is how the files are spread over the shard directories that hold any.
type Balance struct {
	Folders int64   `json:"folders"`
	Fewest  int64   `json:"fewest"`
	Mean    float64 `json:"mean"`
	Most    int64   `json:"most"`
}

// Stat lists a store and reads no block. progress may be nil.
func Stat(ctx context.Context, store *flatfs.Store, progress Progress) (Stats, error) {
	b, stats := store.Backend(), Stats{Layout: store.Layout()}
	if stats.Layout.Format == flatfs.CASL {
		stats.Codecs = map[uint64]Tally{}
	}
	advance := maintenance.StartPhase(progress, "stat", 0)
	var sizes [29]Tally
	dirs := map[string]int64{}
	for page, err := range b.List(ctx, backend.ListOptions{Info: true}) {
		if err != nil && (page.Dir == "" || maintenance.MayBeShard(page.Dir, stats.Layout)) { // not a stray directory's
			return stats, err
		}
		for _, entry := range page.Entries {
			if page.Dir == "" || entry.Type != backend.TypeFile {
				continue
			}
			if !stats.add(page.Path(entry), entry.Info.Size) {
				stats.Others++
				continue
			}
			class := sizeClass(entry.Info.Size)
			sizes[class] = sizes[class].plus(entry.Info.Size)
			dirs[page.Dir]++
		}
		advance(int64(len(page.Entries)))
	}
	for class, tally := range sizes {
		if tally.Files > 0 {
			stats.Sizes = append(stats.Sizes, SizeClass{classLimit(class), tally})
		}
	}
	if counts := slices.Collect(maps.Values(dirs)); len(counts) > 0 {
		n := int64(len(counts))
		stats.Shards = Balance{Folders: n, Fewest: slices.Min(counts), Mean: float64(stats.Files) / float64(n), Most: slices.Max(counts)}
	}
	if b.Traits().Local != nil { // an object store has no directories to crowd
		stats.Deeper = deeperShard(stats.Layout.Shard, stats.Files, stats.Shards.Most)
	}
	if stats.Blocks = stats.Files; len(stats.Codecs) > 1 {
		stats.Blocks = 0
		for _, err := range store.Blocks(ctx) {
			if err != nil {
				return stats, err
			}
			stats.Blocks++
		}
	}
	return stats, nil
}

// add counts a file, unless the layout has no such path.
func (s *Stats) add(path string, size int64) bool {
	if c, err := s.Layout.CID(path); err == nil && s.Codecs != nil {
		s.Codecs[c.Type()] = s.Codecs[c.Type()].plus(size)
	} else if err != nil {
		if _, err := s.Layout.Key(path); err != nil {
			return false
		}
	}
	s.Files++
	s.Bytes += size
	return true
}

func sizeClass(size int64) int {
	if size == 0 {
		return 0
	}
	return 1 + (bits.Len64(uint64(size-1)>>10)+1)/2
}

func classLimit(class int) int64 {
	if class == 0 {
		return 0
	}
	return 256 << (2 * class)
}

// deeperShard is the shallowest next-to-last function that leaves room to grow.
func deeperShard(current *flatfs.ShardIdV1, files, fullest int64) *flatfs.ShardIdV1 {
	if fullest <= crowdedDir {
		return nil
	}
	length := 2
	if strings.HasPrefix(current.Short(), "next-to-last/") {
		length = max(length, current.Len()+1)
	}
	for files>>(5*length) > crowdedDir/2 {
		length++
	}
	return flatfs.NextToLast(length)
}
