// Package dag works with blocks that link to each other: it stores files and
// directories as UnixFS and reads them back, moves blocks in and out of CAR files,
// and removes the blocks that no root reaches.
//
// Links are followed in dag-pb, dag-cbor and dag-json. An identity CID holds its
// own block, and is never stored or looked up.
package dag

import "github.com/caslfs/flatfs/internal/links"

// These are wrapped in the details. Test for them with [errors.Is].
var (
	// ErrUnknownCodec reports a block whose links, if it has any, cannot be read.
	ErrUnknownCodec = links.ErrUnknownCodec
	// ErrMalformed reports a block that matches its hash but not its format.
	ErrMalformed = links.ErrMalformed
)

// BlockError says which block could not be used, in its fields CID and Err. For
// an absent block, Err is [flatfs.ErrNotFound].
type BlockError = links.BlockError
