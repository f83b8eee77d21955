package flatfs

import (
	"context"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// Layout maps blocks to relative paths, and back. It does no I/O. Its fields are:
//
//	Format    Format
//	Shard     *ShardIdV1 // picks the directory; nil means next-to-last/2
//	Extension string     // ends every file name of a CASL store, as ".data" does in FlatFS
//
// Its methods are below. Those that map fail with [ErrInvalidKey] if the layout has no such name.
//
//	Path(cid.Cid) (string, error)           // where a block lives, with a forward slash
//	PathOfString(string) (string, error)    // DecodeCID and Path; a canonical DASL CID is never decoded
//	KeyPath(datastore.Key) (string, error)  // where a datastore Put creates the file
//	CID(path string) (cid.Cid, error)       // the inverse of Path; a raw CIDv1 in FlatFS
//	Key(path string) (datastore.Key, error) // the inverse of KeyPath
//	Normalize() (Layout, error)             // checks the layout, and fills in its defaults
//	Equal(Layout) bool                      // whether both give every block the same path
//	String() string                         // for messages: "casl next-to-last/2 .data"
//	Marker() (name string, content []byte, err error) // the file that declares the layout
//	Readme() []byte                         // the content of ReadmeFile, or nil
type Layout = layout.Layout

// Format is a way of naming files.
type Format = layout.Format

// A store is FlatFS or CASL. [Detect] also recognises the other two, which
// package convert reads.
const (
	// FlatFS names a file by its multihash in uppercase base32, plus ".data".
	FlatFS = layout.FlatFS
	// CASL names a file by its CIDv1 in lowercase base32.
	CASL = layout.CASL
	// Helia is npm's blockstore-fs: FlatFS names behind a "B".
	Helia = layout.Helia
	// Flat is files named by CID, in no shards.
	Flat = layout.Flat
)

// The files in a store's root that say what it is.
const (
	// ShardingFile marks a FlatFS store and holds its shard function.
	ShardingFile = layout.ShardingFile
	// ReadmeFile explains a FlatFS store that has the default shard function.
	ReadmeFile = layout.ReadmeFile
	// CASLFile marks a CASL store.
	CASLFile = layout.CASLFile
)

// ParseMarker is the inverse of a [Layout]'s Marker method. It forgives what an
// editor does to a file. Its errors match [ErrBadMarker].
func ParseMarker(name string, content []byte) (Layout, error) {
	return layout.ParseMarker(name, content)
}

// Detection is what a directory turned out to be. Its fields are:
//
//	Layout Layout   // has no Format if nothing looks like a block
//	Marked bool     // a marker file decided, and the names were not read
//	Empty  bool     // there is nothing but hidden entries and lost+found
//	Codecs []uint64 // those in the names of an unmarked CASL tree
type Detection = layout.Detection

// Detect finds a directory's layout from its marker or, without one, from all its
// file names. Names that fit two different layouts are [ErrMixedLayouts]; those
// that fit none are ignored. It writes nothing.
func Detect(ctx context.Context, b backend.Backend) (Detection, error) { return layout.Detect(ctx, b) }
