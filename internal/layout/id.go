package layout

import (
	"fmt"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs/internal/block"
)

// ID is a key or a CID that a layout has a name for.
type ID struct {
	// key has no slash. It is empty if the ID came from a CID or a CASL name.
	key string
	// Hash is the multihash. It is nil for a FlatFS key that is none, and see [Namer.FromFile].
	Hash []byte
	// Codec is raw unless HasCodec.
	Codec    uint64
	HasCodec bool
}

// Key is the datastore key, without its slash.
func (id ID) Key() string {
	if id.key != "" {
		return id.key
	}
	return upperBase32.EncodeToString(id.Hash)
}

// AppendKey is Key without an allocation.
func (id ID) AppendKey(dst []byte) []byte {
	if id.key != "" {
		return append(dst, id.key...)
	}
	return upperBase32.AppendEncode(dst, id.Hash)
}

// CID is undefined for a key that is no multihash.
func (id ID) CID() cid.Cid {
	hash := id.Hash
	if hash == nil {
		if hash = multihashOfKey(make([]byte, 0, 64), id.key); hash == nil {
			return cid.Undef
		}
	}
	return cid.NewCidV1(id.Codec, hash)
}

// Namer maps IDs to paths and back. Its layout has been checked once, so that the
// store's every call need not.
type Namer struct{ layout Layout }

// NewNamer fails as [Layout.Normalize] does.
func NewNamer(l Layout) (Namer, error) {
	err := l.normalize()
	return Namer{l}, err
}

// Layout has its defaults filled in.
func (n Namer) Layout() Layout { return n.layout }

// IsShard says whether a directory of this name can hold blocks.
func (n Namer) IsShard(dir string) bool { return IsShard(n.layout, dir) }

// FromCID fails with [ErrInvalidKey] if the layout has no name for c.
func (n Namer) FromCID(c cid.Cid) (ID, error) {
	if !c.Defined() {
		return ID{}, fmt.Errorf("%w: the CID is undefined", ErrInvalidKey)
	}
	id := ID{Hash: c.Hash(), Codec: c.Type(), HasCodec: true}
	if _, ok := block.ParseDigest(id.Hash); !ok {
		return id, fmt.Errorf("%w: the CID holds no valid multihash", ErrInvalidKey)
	}
	return id, n.checkLength(id)
}

// FromKey fails with [ErrInvalidKey] if the layout has no name for key.
func (n Namer) FromKey(key datastore.Key) (ID, error) {
	return n.fromKey(make([]byte, 0, min(len(key.String()), maxKeyLength)*5/8), key)
}

// fromKey puts the ID's hash in buf, if that has room.
func (n Namer) fromKey(buf []byte, key datastore.Key) (ID, error) {
	id := ID{key: strings.TrimPrefix(key.String(), "/"), Codec: cid.Raw}
	if len(id.key) <= maxKeyLength {
		id.Hash = multihashOfKey(buf, id.key)
	}
	switch {
	case id.Hash != nil:
		return id, n.checkLength(id)
	case !validKey(id.key):
		return id, fmt.Errorf("%w: %.80q: want 1 to %d of the characters A-Z 0-9 + - _ =", ErrInvalidKey, key, maxKeyLength)
	case n.layout.Format == CASL:
		return id, fmt.Errorf("%w: %.80q: the CASL layout holds only multihash keys", ErrInvalidKey, key)
	}
	return id, nil
}

// KeyPath is FromKey and then Path. It allocates only the path.
func (n Namer) KeyPath(key datastore.Key) (string, error) {
	var buf [64]byte
	id, err := n.fromKey(buf[:0], key)
	if err != nil {
		return "", err
	}
	return n.Path(id), nil
}

// nameLength is that of the file name, for an ID with a multihash.
func (n Namer) nameLength(id ID) int {
	if n.layout.Format == CASL {
		return caslNameLength(id.Codec, id.Hash) + len(n.layout.Extension)
	}
	return upperBase32.EncodedLen(len(id.Hash)) + len(n.layout.Extension)
}

func (n Namer) checkLength(id ID) error {
	if length := n.nameLength(id); length > maxNameLength {
		return fmt.Errorf("%w: its file name would be %d bytes long, and the limit is %d", ErrInvalidKey, length, maxNameLength)
	}
	return nil
}

// Path is where the file of an ID belongs.
func (n Namer) Path(id ID) string {
	var buf [96]byte
	if n.layout.Format == CASL {
		return joinPath(n.layout, appendCASLName(buf[:0], id.Codec, id.Hash))
	}
	return joinPath(n.layout, id.AppendKey(buf[:0]))
}

// Paths is where a multihash belongs under each codec, leaving out names that are too long.
func (n Namer) Paths(hash []byte, codecs ...uint64) []string {
	paths := make([]string, 0, len(codecs))
	for _, codec := range codecs {
		if id := (ID{Hash: hash, Codec: codec}); n.nameLength(id) <= maxNameLength {
			paths = append(paths, n.Path(id))
		}
	}
	return paths
}

// FromPath is the inverse of Path.
func (n Namer) FromPath(path string) (ID, bool) {
	dir, file, _ := strings.Cut(path, "/")
	buf := make([]byte, 0, min(len(file), maxNameLength)*5/8)
	id, ok := n.FromFile(buf, dir, file)
	if ok && id.Hash == nil {
		id.Hash = multihashOfKey(buf, id.key)
	}
	return id, ok
}

// FromFile is FromPath for listings, and allocates nothing. A CASL name's hash is
// put in buf. A FlatFS name is its key already, so it gets no Hash; [ID.CID] still works.
func (n Namer) FromFile(buf []byte, dir, file string) (ID, bool) {
	stem, ok := strings.CutSuffix(file, n.layout.Extension)
	if !ok || len(file) > maxNameLength || !n.layout.Shard.holds(dir, stem) {
		return ID{}, false
	}
	if n.layout.Format == CASL {
		codec, hash := parseCASLName(buf, stem)
		return ID{Hash: hash, Codec: codec, HasCodec: true}, hash != nil
	}
	return ID{key: stem, Codec: cid.Raw}, validKey(stem)
}

// joinPath makes one allocation. The layout is normalized.
func joinPath[T string | []byte](l Layout, stem T) string {
	var buf [80]byte
	path := append(appendShard(buf[:0], l.Shard, stem), '/')
	return string(append(append(path, stem...), l.Extension...))
}
