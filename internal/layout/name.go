package layout

import (
	"path"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
)

// Placement is how a path relates to a layout.
type Placement uint8

// Only its bytes can show that a Misplaced or Legacy file is a block.
const (
	Stray     Placement = iota // no block's name
	Canonical                  // a block's name, where the layout keeps it
	Misplaced                  // a block's name in another directory, spelling or layout
	Legacy                     // a whole CID as a FlatFS key, as before Kubo's repo version 12
)

// Name is what a file's path says about it.
type Name struct {
	Placement Placement
	// CID is raw unless HasCodec.
	CID      cid.Cid
	HasCodec bool
	// OtherKey says that the path is that of a FlatFS key that is no multihash.
	OtherKey bool

	// format is the one that has such names. CASL stands for a CID in any base.
	format Format
	// exact says that the name is spelled just as that format spells it.
	exact bool
}

// splitName splits a file's name before its first dot.
func splitName(file string) (stem, extension string) {
	stem, _, _ = strings.Cut(file, ".")
	return stem, file[len(stem):]
}

// parseStem reads a block's name in any format and either letter case. It is the
// one parser behind detection, the maintenance tools and [ParseCID].
func parseStem(stem string) Name {
	var buf [64]byte
	if codec, hash := parseCASLName(buf[:0], stem); hash != nil {
		return Name{Placement: Misplaced, CID: cid.NewCidV1(codec, hash), HasCodec: true, format: CASL, exact: true}
	}
	upper := strings.ToUpper(stem)
	if key, ok := strings.CutPrefix(upper, "B"); ok {
		if hash := multihashOfKey(buf[:0], key); hash != nil {
			return Name{Placement: Misplaced, CID: cid.NewCidV1(cid.Raw, hash), format: Helia, exact: upper == stem}
		}
	}
	if hash := multihashOfKey(buf[:0], upper); hash != nil {
		return Name{Placement: Misplaced, CID: cid.NewCidV1(cid.Raw, hash), format: FlatFS, exact: upper == stem}
	}
	if c, err := decodeCID(stem); err == nil {
		return Name{Placement: Misplaced, CID: c, HasCodec: true, format: CASL}
	}
	if binaryCID, ok := upperBase32.appendCanonical(nil, upper); ok {
		if c, err := cid.Cast(binaryCID); err == nil {
			return Name{Placement: Legacy, CID: c, HasCodec: true, format: FlatFS}
		}
	}
	return Name{}
}

// Recognize reads a path of a store that has any of the layouts that [Detect] knows.
func Recognize(l Layout, filePath string) Name {
	id, err := l.parsePath(filePath)
	if err == nil && id.Hash != nil {
		return Name{Placement: Canonical, CID: id.CID(), HasCodec: id.HasCodec}
	}
	dir, file := path.Split(filePath)
	stem, extension := splitName(file)
	name := parseStem(stem)
	switch {
	case extension != "" && extension != flatFSExtension && extension != l.Extension && l.Format != Flat:
		name = Name{} // someone's backup, or a download in progress
	case l.Format == Helia && name.format == Helia && filePath == joinPath(l, stem),
		l.Format == Flat && name.format == CASL && extension == "" && dir == "":
		name.Placement = Canonical
	}
	name.OtherKey = err == nil
	return name
}

// LikelyPaths are where a store of any layout that [Detect] knows may keep a block, likeliest first.
func LikelyPaths(l Layout, c cid.Cid) (paths []string) {
	add := func(likely string, err error) {
		if err == nil && len(path.Base(likely)) <= maxNameLength {
			paths = append(paths, likely)
		}
	}
	v1, raw := cid.NewCidV1(c.Type(), c.Hash()), cid.NewCidV1(cid.Raw, c.Hash())
	switch l.Format {
	case CASL:
		add(l.Path(v1))
		add(l.Path(raw))
	case FlatFS:
		add(l.Path(c))
		add(l.KeyPath(datastore.RawKey("/" + upperBase32.EncodeToString(v1.Bytes())))) // a legacy name
	case Helia:
		add(joinPath(l, "B"+Key(c).Name()), nil)
	case Flat:
		for _, name := range []cid.Cid{c, v1, raw} {
			add(name.String(), nil)
		}
	}
	return paths
}
