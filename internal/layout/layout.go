// Package layout decides what the files of a store are called. It is the only
// code that makes or parses names, reads or writes markers, or detects a layout.
//
// Package flatfs exports [Layout] and [Shard] as aliases, so their methods are
// public API. What only the store and its tools need is a function, or a method of [Namer].
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
)

// Package flatfs documents these errors.
var (
	ErrInvalidKey   = errors.New("key not supported by flatfs")
	ErrInvalidCID   = errors.New("invalid CID")
	ErrBadMarker    = errors.New("unreadable layout marker")
	ErrMixedLayouts = errors.New("mixed layouts")
	ErrConverting   = errors.New("a conversion is unfinished; run the same `casl convert` again to finish it, or `casl convert --undo` to reverse it")
)

// Format is a way of naming files.
type Format string

// Package flatfs documents the formats.
const (
	FlatFS Format = "flatfs"
	CASL   Format = "casl"
	Helia  Format = "helia"
	Flat   Format = "flat"
)

// Layout maps blocks to relative paths, and back. It does no I/O.
type Layout struct {
	Format Format
	// Shard picks the directory; nil means next-to-last/2.
	Shard *Shard
	// Extension ends every file name of a CASL store, as ".data" does in FlatFS.
	Extension string
}

var validExtension = regexp.MustCompile(`^(\.[A-Za-z0-9_-]+)+$`)

const maxExtensionLength = 16

// Normalize checks a layout and fills in its defaults.
func (l Layout) Normalize() (Layout, error) {
	err := l.normalize()
	return l, err
}

func (l *Layout) normalize() error {
	if l.Shard == nil {
		l.Shard = defaultShard
	}
	switch {
	case l.Format == FlatFS && (l.Extension == "" || l.Extension == flatFSExtension):
		l.Extension = flatFSExtension
	case l.Format == FlatFS:
		return fmt.Errorf("extension %.40q: FlatFS files always end in %s", l.Extension, flatFSExtension)
	case l.Format != CASL:
		return fmt.Errorf("unknown layout %.40q: want %s or %s", l.Format, CASL, FlatFS)
	case l.Extension != "" && (len(l.Extension) > maxExtensionLength || !validExtension.MatchString(l.Extension)):
		return fmt.Errorf("extension %.40q: want a dot and then letters, digits, - or _, up to %d characters",
			l.Extension, maxExtensionLength)
	}
	if l.Shard == defaultShard {
		return nil
	}
	return l.Shard.validate()
}

// Equal says whether two layouts give every block the same path.
func (l Layout) Equal(other Layout) bool {
	l, _ = l.Normalize()
	other, _ = other.Normalize()
	return l.Format == other.Format && *l.Shard == *other.Shard && l.Extension == other.Extension
}

// String is for messages: "casl next-to-last/2 .data".
func (l Layout) String() string {
	if l.Format == Flat {
		return string(Flat)
	}
	l, _ = l.Normalize()
	text := string(l.Format) + " " + l.Shard.Short()
	if l.Format == CASL && l.Extension != "" {
		text += " " + l.Extension
	}
	return text
}

// Path is where a CID's block lives, relative to the root, with a forward slash.
// It fails with [ErrInvalidKey] if the file name would be over 255 bytes.
func (l Layout) Path(c cid.Cid) (string, error) {
	n, err := NewNamer(l)
	if err != nil {
		return "", err
	}
	id, err := n.FromCID(c)
	if err != nil {
		return "", err
	}
	return n.Path(id), nil
}

// PathOfString is [DecodeCID] and then Path. A canonical DASL CID is never
// decoded: its FlatFS key comes from shifting the digits by one bit.
func (l Layout) PathOfString(text string) (string, error) {
	var digits daslDigits
	if !digits.read(text) {
		c, err := DecodeCID(text)
		if err != nil {
			return "", err
		}
		return l.Path(c)
	}
	if err := l.normalize(); err != nil {
		return "", err
	}
	if l.Format == CASL {
		return joinPath(l, text), nil
	}
	var key [daslKeyLength + 1]byte
	return joinPath(l, digits.key(&key)), nil
}

// KeyPath is where a datastore Put creates the file for a key.
func (l Layout) KeyPath(key datastore.Key) (string, error) {
	n, err := NewNamer(l)
	if err != nil {
		return "", err
	}
	return n.KeyPath(key)
}

// CID is the inverse of Path. FlatFS keeps no codec, so there it gives a raw
// CIDv1. It fails with [ErrInvalidKey] unless Path would give this very path.
func (l Layout) CID(path string) (cid.Cid, error) {
	id, err := l.parsePath(path)
	if err != nil {
		return cid.Undef, err
	}
	if id.Hash == nil {
		return cid.Undef, fmt.Errorf("%w: %.80q is not a multihash", ErrInvalidKey, id.key)
	}
	return id.CID(), nil
}

// Key is the datastore key of the file at a path. Unlike CID it also accepts
// FlatFS keys that are not multihashes.
func (l Layout) Key(path string) (datastore.Key, error) {
	id, err := l.parsePath(path)
	if err != nil {
		return datastore.Key{}, err
	}
	return datastore.RawKey("/" + id.Key()), nil
}

func (l Layout) parsePath(path string) (ID, error) {
	n, err := NewNamer(l)
	if err != nil {
		return ID{}, err
	}
	id, ok := n.FromPath(path)
	if !ok {
		return id, fmt.Errorf("%w: %.300q is not a path of the layout %s", ErrInvalidKey, path, l)
	}
	return id, nil
}

// IsShard says whether a directory of this name can hold blocks of a layout.
func IsShard(l Layout, dir string) bool {
	alphabet := keyAlphabet
	switch l.Format {
	case Flat:
		return false
	case CASL:
		alphabet = lowerAlphabet + "_"
	}
	return len(dir) == cmp.Or(l.Shard, defaultShard).length && strings.Trim(dir, alphabet) == ""
}
