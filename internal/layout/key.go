package layout

import (
	"fmt"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/internal/block"
)

const (
	flatFSExtension = ".data"
	maxKeyLength    = maxNameLength - len(flatFSExtension)
)

// Key is the datastore key that Kubo uses for a CID: a slash and the multihash
// in uppercase base32. CIDs that differ only in version or codec share it.
func Key(c cid.Cid) datastore.Key {
	return datastore.RawKey("/" + upperBase32.EncodeToString(c.Hash()))
}

// KeyCID is the inverse of [Key]. A key has no codec, so the CID is a raw CIDv1.
func KeyCID(key datastore.Key) (cid.Cid, error) {
	hash := multihashOfKey(nil, strings.TrimPrefix(key.String(), "/"))
	if hash == nil {
		return cid.Undef, fmt.Errorf("%w: %.80q is not a multihash in canonical base32", ErrInvalidKey, key)
	}
	return cid.NewCidV1(cid.Raw, hash), nil
}

// multihashOfKey decodes a key without its slash into buf, or returns nil.
func multihashOfKey(buf []byte, key string) []byte {
	hash, ok := upperBase32.appendCanonical(buf, key)
	if !ok {
		return nil
	}
	if _, ok := block.ParseDigest(hash); !ok {
		return nil
	}
	return hash
}

const keyAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ+-_="

var notInKeys = func() (table [256]byte) {
	for c := range table {
		if strings.IndexByte(keyAlphabet, byte(c)) < 0 {
			table[c] = 1
		}
	}
	return table
}()

// validKey takes a key without its slash.
func validKey(key string) bool {
	if key == "" || len(key) > maxKeyLength {
		return false
	}
	var invalid byte // Collecting bits avoids a branch for each character.
	for i := range len(key) {
		invalid |= notInKeys[key[i]]
	}
	return invalid == 0
}
