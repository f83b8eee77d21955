// Package dag works with blocks that link to each other: it stores files and
// folders as UnixFS and reads them back, moves blocks in and out of CAR files,
// and removes the blocks that no root reaches.
//
// Links are followed in dag-pb, dag-cbor and dag-json. An identity CID holds its
// own block, and is never stored or looked up.
package dag

import (
	"errors"
	"fmt"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// These are wrapped in the details. Test for them with [errors.Is].
var (
	// ErrUnknownCodec reports a block whose links, if it has any, cannot be read.
	ErrUnknownCodec = errors.New("unknown codec")
	// ErrMalformed reports a block that matches its hash but not its format.
	ErrMalformed = errors.New("malformed block")
)

// BlockError says which block could not be used. For an absent one, Err is
// [flatfs.ErrNotFound].
type BlockError struct {
	CID cid.Cid
	Err error
}

func (e *BlockError) Error() string {
	const longest = 256 // an identity CID may fill a block
	name := e.CID.String()
	if len(name) > longest {
		name = name[:longest/4] + "…"
	}
	if errors.Is(e.Err, flatfs.ErrNotFound) {
		return name + " is not in the store"
	}
	return fmt.Sprintf("%s: %v", name, e.Err)
}

func (e *BlockError) Unwrap() error { return e.Err }

func blockError(c cid.Cid, err error) error {
	if err == nil {
		return nil
	}
	return &BlockError{c, err}
}

// IsDamage tells what is wrong with a block itself (it is absent, corrupt,
// malformed or of an unknown codec) from a failure to reach the store.
func IsDamage(err error) bool {
	return errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) ||
		errors.Is(err, ErrMalformed) || errors.Is(err, ErrUnknownCodec)
}
