package fsck

import (
	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// Kind is what is wrong with a file.
type Kind string

// The kinds of finding.
const (
	// Corrupt is a block that does not match its hash.
	Corrupt Kind = "corrupt"
	// Empty is a block with no bytes left, as after a power cut under go-ds-flatfs.
	Empty Kind = "empty"
	// Unreadable is a file or directory that the back end would not read.
	Unreadable Kind = "unreadable"
	// Misplaced is a healthy block where no lookup finds it.
	Misplaced Kind = "misplaced"
	// Legacy is a healthy block named by its whole CID, which Kubo's GC deletes.
	Legacy Kind = "legacy"
	// BadMarker is a fault in the files that describe a store: SHARDING, CASL.json
	// and .codecs. It keeps the store from opening, or a lookup from finding a block.
	BadMarker Kind = "marker"
	// Obstacle has the name of the directory that every writer needs.
	Obstacle Kind = "obstacle"
	// WrongUsage is a saved disk usage that the files do not add up to.
	WrongUsage Kind = "usage"
	// Unverifiable has a key that is no multihash, or one that cannot be computed here or is too short.
	Unverifiable Kind = "unverifiable"
	// Stray is anything else in the store's directories.
	Stray Kind = "stray"
	// Temp is a temporary file that a writer left behind.
	Temp Kind = "temp"
)

// Harmless says whether a store with such findings is still sound.
func (k Kind) Harmless() bool { return k == Unverifiable || k == Stray || k == Temp }

// Finding is one file that is not a healthy block in its place.
type Finding struct {
	Kind Kind
	// Path is relative to the store's root.
	Path string
	// CID is undefined if the name holds none, and raw if it holds no codec.
	CID cid.Cid
	// Detail says more, for people. It may be empty.
	Detail string
}

// Report sums up a verification.
type Report struct {
	Layout flatfs.Layout
	// Healthy is the number of files that are in place and match their hash, and Bytes their size.
	Healthy, Bytes int64
	Findings       map[Kind]int64
}

// Sound says that every finding is [Kind.Harmless].
func (r Report) Sound() bool {
	for kind := range r.Findings {
		if !kind.Harmless() {
			return false
		}
	}
	return true
}
