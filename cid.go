package flatfs

import (
	"io"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// Key is the datastore key that Kubo uses for a CID: a slash and the multihash
// in uppercase base32. CIDs that differ only in version or codec share it.
func Key(c cid.Cid) datastore.Key { return layout.Key(c) }

// KeyCID is the inverse of [Key]. A key has no codec, so the CID is a raw CIDv1.
func KeyCID(key datastore.Key) (cid.Cid, error) { return layout.KeyCID(key) }

// DecodeCID parses a CID and nothing else: a CIDv0, or a CIDv1 in any multibase.
// Its errors match [ErrInvalidCID] and say what is wrong.
func DecodeCID(text string) (cid.Cid, error) { return layout.DecodeCID(text) }

// ParseCID parses a CID as people paste it. Beyond [DecodeCID] it takes spaces
// and quotes around it, /ipfs/CID, ipfs://CID, rasl://CID, gateway URLs, a FlatFS
// key, and the name or path of a block's file. A key gives a raw CIDv1. Text that
// holds a second CID, wherever it is, is an error.
func ParseCID(text string) (cid.Cid, error) { return layout.ParseCID(text) }

// ParseReference is [ParseCID] for text that may go on with a path inside the
// CID's tree. It returns that path unescaped, with no slash at either end. A
// second CID is an error unless it is in that path.
func ParseReference(text string) (c cid.Cid, below string, err error) {
	return layout.ParseReference(text)
}

// Verify reads r to its end and checks it against c. It fails with
// [ErrMismatch], with [ErrUnverifiable], or with the error of r. A match with a
// digest of under 20 bytes is both [ErrUnverifiable] and [ErrWeakHash].
func Verify(c cid.Cid, r io.Reader) error { return block.Verify(c, r) }
