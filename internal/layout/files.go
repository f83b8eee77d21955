package layout

import "github.com/caslfs/flatfs/backend"

// These are the names in a store's root that are not blocks or shards. Package
// backend names the two that a local back end keeps for itself.
const (
	// ShardingFile marks a FlatFS store and holds its shard function.
	ShardingFile = "SHARDING"
	// ReadmeFile explains a FlatFS store that has the default shard function.
	ReadmeFile = "_README"
	// CASLFile marks a CASL store. The dot keeps it apart from any shard's name.
	CASLFile = "CASL.json"
	// CodecDir holds the files of a [CodecTable].
	CodecDir = ".codecs"
	// CreatingFile decides between processes that create a store at once.
	CreatingFile = ".creating"
	// ConvertingFile keeps a store from being opened while its layout changes.
	ConvertingFile = "CONVERTING"
	// SpareMarkerFile holds, during a conversion, the marker that reversing it needs.
	SpareMarkerFile = ".undo-marker"
	// OwnerFile says who decides what in the store is garbage.
	OwnerFile = ".caslfs/owner"
)

// MarkerFiles is the name of each format's marker.
var MarkerFiles = map[Format]string{FlatFS: ShardingFile, CASL: CASLFile}

// IsBookkeeping says whether a listed entry of the root is expected there, though it is no block.
func IsBookkeeping(name string) bool {
	switch name {
	case ShardingFile, ReadmeFile, CASLFile, ConvertingFile, SpareMarkerFile, backend.UsageFile, backend.LostAndFound:
		return true
	}
	return false
}
