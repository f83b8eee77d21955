package links

import (
	"errors"
	"fmt"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

var (
	// ErrUnknownCodec reports a block whose links, if it has any, cannot be read.
	ErrUnknownCodec = errors.New("unknown codec")
	// ErrMalformed reports a block that matches its hash but not its format.
	ErrMalformed = errors.New("malformed block")
)

// BlockError says which block could not be used.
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

// Wrap returns err as a [*BlockError] about c, or nil if err is nil.
func Wrap(c cid.Cid, err error) error {
	if err == nil {
		return nil
	}
	return &BlockError{c, err}
}

// IsDamage reports whether err is about a block itself, which is absent, corrupt,
// malformed or of an unknown codec. Any other error is a failure to read the store.
func IsDamage(err error) bool {
	return errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) ||
		errors.Is(err, ErrMalformed) || errors.Is(err, ErrUnknownCodec)
}

// IgnoreDamage returns nil if [IsDamage] is true of err, and otherwise err.
func IgnoreDamage(err error) error {
	if IsDamage(err) {
		return nil
	}
	return err
}
