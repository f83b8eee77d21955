package flatfs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
)

// blockID is a key or a CID that a layout has a name for. The methods of Layout
// in this file take the layout to be normalized.
type blockID struct {
	// key has no slash. It is empty if the ID came from a CID or a CASL name.
	key string
	// hash is nil for a FlatFS key that is no multihash.
	hash []byte
	// codec is raw unless hasCodec.
	codec    uint64
	hasCodec bool
}

func (id blockID) keyText() string {
	if id.key != "" {
		return id.key
	}
	return upperBase32.EncodeToString(id.hash)
}

func (id blockID) cid() cid.Cid { return cid.NewCidV1(id.codec, id.hash) }

func (id blockID) withCodec(codec uint64) blockID {
	id.codec, id.hasCodec = codec, true
	return id
}

func (l Layout) idOfCID(c cid.Cid) (blockID, error) {
	if !c.Defined() {
		return blockID{}, fmt.Errorf("%w: the CID is undefined", ErrInvalidKey)
	}
	id := blockID{hash: c.Hash(), codec: c.Type(), hasCodec: true}
	if _, ok := digestOf(id.hash); !ok {
		return id, fmt.Errorf("%w: the CID holds no valid multihash", ErrInvalidKey)
	}
	return id, l.checkLength(id)
}

func (l Layout) idOfKey(key datastore.Key) (blockID, error) {
	id := blockID{key: strings.TrimPrefix(key.String(), "/"), codec: cid.Raw}
	if len(id.key) <= maxKeyLength {
		id.hash = multihashOfKey(make([]byte, 0, len(id.key)*5/8), id.key)
	}
	switch {
	case id.hash != nil:
		return id, l.checkLength(id)
	case !validKey(id.key):
		return id, fmt.Errorf("%w: %.80q: want 1 to %d of the characters A-Z 0-9 + - _ =", ErrInvalidKey, key, maxKeyLength)
	case l.Format == CASL:
		return id, fmt.Errorf("%w: %.80q: the CASL layout holds only multihash keys", ErrInvalidKey, key)
	}
	return id, nil
}

// keyToStat is idOfKey and pathOf for callers that seldom need the hash. Where
// the name comes straight from the key, it leaves the decoding to withHash.
func (l Layout) keyToStat(key datastore.Key) (id blockID, path string, ok bool) {
	id = blockID{key: strings.TrimPrefix(key.String(), "/"), codec: cid.Raw}
	if l.Format == FlatFS {
		if !validKey(id.key) {
			return id, "", false
		}
		return id, joinPath(l, id.key), true
	}
	if name := rawName(new([daslLength]byte), id.key); name != nil {
		return id, joinPath(l, name), true
	}
	id, err := l.idOfKey(key)
	if err != nil {
		return id, "", false
	}
	return id, l.pathOf(id), true
}

func (id blockID) withHash() blockID {
	if id.hash == nil {
		id.hash = multihashOfKey(nil, id.key)
	}
	return id
}

// nameLength is that of the file name, for an ID with a multihash.
func (l Layout) nameLength(id blockID) int {
	if l.Format == CASL {
		return caslNameLength(id.codec, id.hash) + len(l.Extension)
	}
	return upperBase32.EncodedLen(len(id.hash)) + len(l.Extension)
}

func (l Layout) checkLength(id blockID) error {
	if length := l.nameLength(id); length > maxNameLength {
		return fmt.Errorf("%w: its file name would be %d bytes long, and the limit is %d", ErrInvalidKey, length, maxNameLength)
	}
	return nil
}

func (l Layout) pathOf(id blockID) string {
	var buf [96]byte
	switch {
	case l.Format == CASL:
		return joinPath(l, appendCASLName(buf[:0], id.codec, id.hash))
	case id.key != "":
		return joinPath(l, id.key)
	}
	return joinPath(l, upperBase32.AppendEncode(buf[:0], id.hash))
}

// nameIn strips the extension from a file that is in the folder where it belongs.
func (l Layout) nameIn(folder, file string) (name string, ok bool) {
	name, ok = strings.CutSuffix(file, l.Extension)
	return name, ok && len(file) <= maxNameLength && l.Shard.holds(folder, name)
}

// idOfFile is the inverse of pathOf. The ID's hash is in buf, if that has room.
func (l Layout) idOfFile(buf []byte, folder, file string) (id blockID, ok bool) {
	name, ok := l.nameIn(folder, file)
	if !ok {
		return id, false
	}
	if l.Format == CASL {
		id.codec, id.hash = parseCASLName(buf, name)
		id.hasCodec = true
		return id, id.hash != nil
	}
	id = blockID{key: name, hash: multihashOfKey(buf, name), codec: cid.Raw}
	return id, id.hash != nil || validKey(name)
}

// IsShard says whether a directory of this name can hold blocks.
func (l Layout) IsShard(name string) bool {
	alphabet := keyAlphabet
	switch l.Format {
	case Flat:
		return false
	case CASL:
		alphabet = lowerAlphabet + "_"
	}
	return len(name) == cmp.Or(l.Shard, defaultShard).length && strings.Trim(name, alphabet) == ""
}
