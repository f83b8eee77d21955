package maintenance

import (
	"path"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"

	"github.com/caslfs/flatfs"
)

const (
	dataExtension = ".data"
	maxName       = 255
)

// Standing is what a path is to a layout.
type Standing uint8

// The standings. Only the bytes can show that an Astray or Legacy file is a block.
const (
	Stray  Standing = iota // no block's name
	Home                   // a block's name, where the layout keeps it
	Astray                 // a block's name in another folder, spelling or layout
	Legacy                 // a whole CID as a FlatFS key, as before Kubo's repo version 12
)

// Name is what a file's path says about it.
type Name struct {
	Standing Standing
	// CID is raw unless HasCodec.
	CID      cid.Cid
	HasCodec bool
	// OtherKey says that the path is that of a FlatFS key that is no multihash.
	OtherKey bool
}

// Recognize reads a path in any of the layouts that [flatfs.Detect] knows.
func Recognize(layout flatfs.Layout, path string) (name Name) {
	if c, err := layout.CID(path); err == nil {
		return Name{Standing: Home, CID: c, HasCodec: layout.Format == flatfs.CASL}
	}
	folder, stem, extension := split(path)
	name, format := parseStem(stem)
	switch {
	case extension != "" && extension != dataExtension && extension != layout.Extension && layout.Format != flatfs.Flat:
		name = Name{} // someone's backup, or a download in progress
	case layout.Format == flatfs.Helia && format == flatfs.Helia && extension == layout.Extension && layout.Shard.Func()(stem) == folder,
		layout.Format == flatfs.Flat && format == flatfs.CASL && extension == "" && folder == "":
		name.Standing = Home
	}
	_, err := layout.Key(path)
	name.OtherKey = err == nil
	return name
}

// Hidden says whether a path's own name starts with a dot.
func Hidden(path string) bool { return path[strings.IndexByte(path, '/')+1] == '.' }

func split(filePath string) (folder, stem, extension string) {
	folder, file := path.Split(filePath)
	stem, _, _ = strings.Cut(file, ".")
	return strings.TrimSuffix(folder, "/"), stem, file[len(stem):]
}

// parseStem also says which layout has such names. CASL stands for any CID.
func parseStem(stem string) (Name, flatfs.Format) {
	key := strings.ToUpper(stem)
	if c, err := flatfs.KeyCID(datastore.RawKey("/" + key)); err == nil {
		return Name{Standing: Astray, CID: c}, flatfs.FlatFS
	}
	if rest, ok := strings.CutPrefix(key, "B"); ok {
		if c, err := flatfs.KeyCID(datastore.RawKey("/" + rest)); err == nil {
			return Name{Standing: Astray, CID: c}, flatfs.Helia
		}
	}
	if c, err := flatfs.DecodeCID(stem); err == nil {
		return Name{Standing: Astray, CID: c, HasCodec: true}, flatfs.CASL
	}
	if c, err := flatfs.DecodeCID("B" + stem); err == nil {
		return Name{Standing: Legacy, CID: c, HasCodec: true}, flatfs.FlatFS
	}
	return Name{}, ""
}

// LikelyPaths are where any of those layouts may keep a block, likeliest first.
func LikelyPaths(layout flatfs.Layout, c cid.Cid) (paths []string) {
	add := func(likely string, err error) {
		if err == nil && len(path.Base(likely)) <= maxName {
			paths = append(paths, likely)
		}
	}
	v1, raw := cid.NewCidV1(c.Type(), c.Hash()), cid.NewCidV1(cid.Raw, c.Hash())
	switch layout.Format {
	case flatfs.CASL:
		add(layout.Path(v1))
		add(layout.Path(raw))
	case flatfs.FlatFS:
		add(layout.Path(c))
		add(layout.KeyPath(datastore.RawKey("/" + strings.ToUpper(v1.String()[1:])))) // a legacy name
	case flatfs.Helia:
		stem := "B" + flatfs.Key(c).Name()
		add(layout.Shard.Func()(stem)+"/"+stem+layout.Extension, nil)
	case flatfs.Flat:
		for _, name := range []cid.Cid{c, v1, raw} {
			add(name.String(), nil)
		}
	}
	return paths
}
