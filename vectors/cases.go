package vectors

// Profile is a part of the specs that an implementation can claim.
type Profile string

// The profiles.
const (
	// FlatFS is what Kubo does.
	FlatFS Profile = "flatfs"
	// DASL is [CASL] for DASL CID strings only.
	DASL Profile = "dasl"
	// CASL is Part 1 of spec/CASL.md.
	CASL Profile = "casl"
	// Additions is Part 2, without detection.
	Additions Profile = "additions"
	// Detecting is telling the layouts apart.
	Detecting Profile = "detection"
)

// ErrorClass names a reason to refuse.
type ErrorClass string

// The error classes, as the specs use them.
const (
	InvalidCID   ErrorClass = "invalid-cid"
	InvalidShard ErrorClass = "invalid-shard"
	NameTooLong  ErrorClass = "name-too-long"
	BadMarker    ErrorClass = "bad-marker"
	MixedLayouts ErrorClass = "mixed-layouts"
	NoLayout     ErrorClass = "no-layout"
	Converting   ErrorClass = "converting"
)

// Case is what every case has.
type Case struct {
	// ID is unique in its file, and is never given to another case.
	ID string `json:"id"`
	// Section is a file in spec/ and a heading's anchor, or several with spaces between.
	Section string `json:"section"`
	// Source is the program that gave the expectation, or "spec".
	Source string `json:"source"`
}

// Refusal is the error that a case expects in place of a result. A case that has
// both allows either, and says in Observed which one its source gave.
type Refusal struct {
	Error    ErrorClass `json:"error,omitempty"`
	Observed string     `json:"observed,omitempty"`
}

// Layout says how a store names its files.
type Layout struct {
	// Format is flatfs or casl. Detection also finds helia, and flat, which has no shard.
	Format    string `json:"format"`
	Shard     string `json:"shard,omitempty"`
	Extension string `json:"extension"`
}

// DefaultFlatFS is the layout of [Path.FlatFS].
func DefaultFlatFS() Layout { return Layout{"flatfs", "next-to-last/2", ".data"} }

// DefaultCASL is the layout of [Path.CASL].
func DefaultCASL() Layout { return Layout{"casl", "next-to-last/2", ""} }

// Path is a valid CID and its place in the two default layouts.
type Path struct {
	Case
	Input string `json:"input"`
	// DASL says that the input is a DASL CID string.
	DASL   bool `json:"dasl,omitempty"`
	FlatFS struct {
		Key   string `json:"key"`
		Shard string `json:"shard"`
		Path  string `json:"path"`
	} `json:"flatfs"`
	CASL struct {
		Name  string `json:"name"`
		Shard string `json:"shard"`
		Path  string `json:"path"`
	} `json:"casl"`
}

// Input is a CID that is invalid, not canonical, binary, very long, or for another layout.
type Input struct {
	Case
	Profile Profile `json:"profile"`
	Layout  Layout  `json:"layout"`
	// Either Input is text, or Bytes is a binary CID in hexadecimal.
	Input *string `json:"input,omitempty"`
	Bytes string  `json:"bytes,omitempty"`
	Path  string  `json:"path,omitempty"`
	Refusal
}

// Shard is a shard function applied to a name.
type Shard struct {
	Case
	Profile Profile `json:"profile"`
	Shard   string  `json:"shard"`
	Name    string  `json:"name"`
	Folder  string  `json:"folder,omitempty"`
	Refusal
}

// Sharding is the text of a SHARDING file and the function that it names.
type Sharding struct {
	Case
	Text  string `json:"text"`
	Shard string `json:"shard,omitempty"`
	Refusal
}

// Detection is a directory and the layout that it has.
type Detection struct {
	Case
	// Files maps paths to text. A path that ends in a slash is an empty directory.
	Files  map[string]string `json:"files"`
	Layout *Layout           `json:"layout,omitempty"`
	Refusal
}

// Tree is a whole store.
type Tree struct {
	Case
	Profile Profile `json:"profile"`
	Layout  Layout  `json:"layout"`
	// Writes, if there are any, turn an empty directory into Files.
	Writes []Block           `json:"writes,omitempty"`
	Files  map[string][]byte `json:"files"`
	// Reads is what lookups in Files find.
	Reads []Block `json:"reads"`
	// Listing is sorted. It is nil if the profile has no listing.
	Listing []string `json:"listing,omitzero"`
}

// Block is a CID and its bytes, which are nil if it is absent.
type Block struct {
	CID  string `json:"cid"`
	Data []byte `json:"data"`
}
