package convert

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// file is one of the source's files, and what becomes of it.
type file struct {
	path string
	// info is nil unless the listing gave it.
	info *backend.Info
	// cid is undefined for a key that is no multihash.
	cid cid.Cid
	// names are its paths in the new layout. A stray has none.
	names []string
	// codecs are those in its CASL names.
	codecs []uint64
	// unnamed is a value that the new layout has no name for.
	unnamed bool
	// misplaced is a file that is named like a block, in neither layout's place for it.
	misplaced bool
	// codecUnknown is a block that is called raw for want of a codec.
	codecUnknown bool
	// uncounted is a further name of a converted block, or a block that was not copied.
	uncounted bool
}

// classify reads a file only if it is out of place. One that is in place is
// converted whatever it holds, so that damage never turns into absence.
func (j *job) classify(ctx context.Context, path string, entry backend.Entry) (file, error) {
	f := file{path: path, info: entry.Info}
	if entry.Type != backend.TypeFile {
		return f, nil
	}
	name, converted := canonicalName(j.To, path)
	if converted && j.To.Format == flatfs.Flat || j.hasOldName(path) {
		f.names = []string{path}
		return f, nil
	}
	placed := converted
	if !placed {
		name, placed = canonicalName(j.from, path)
	}
	if !placed && !j.undoing { // an undo leaves alone what the conversion has not named
		if name = layout.Recognize(j.from, path); name.Placement == layout.Stray && !name.OtherKey {
			name = layout.Recognize(j.To, path)
		}
	}
	if name.Placement == layout.Misplaced || name.Placement == layout.Legacy {
		if maintenance.Outside(j.source, path, j.from, j.To) {
			return f, nil
		}
		f.misplaced = true
		_, err := block.MatchFile(ctx, j.source, path, name.CID)
		if block.ReadFailure(err) != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, backend.ErrNotFound) {
			return f, err
		} else if err != nil {
			name.Placement = layout.Stray
		}
	}
	if name.Placement == layout.Stray {
		j.nameByKey(&f)
	} else {
		j.nameBlock(&f, name, converted)
	}
	return f, nil
}

// canonicalName recognizes a file that has its name in the layout, also in a directory that
// has the other layout's letter case on a file system that ignores case.
func canonicalName(l flatfs.Layout, path string) (layout.Name, bool) {
	if dir, file, ok := strings.Cut(path, "/"); ok && l.Format == flatfs.CASL {
		path = strings.ToLower(dir) + "/" + file
	} else if ok {
		path = strings.ToUpper(dir) + "/" + file
	}
	if l.Format == flatfs.CASL || l.Format == flatfs.FlatFS { // which saves parsing a miss
		if c, err := l.CID(path); err == nil {
			return layout.Name{Placement: layout.Canonical, CID: c, HasCodec: l.Format == flatfs.CASL}, true
		}
	} else if name := layout.Recognize(l, path); name.Placement == layout.Canonical {
		return name, true
	}
	return layout.Name{}, false
}

// nameBlock gives a block its new names. In CASL it has one for each codec that the plan or its old name has.
func (j *job) nameBlock(f *file, name layout.Name, converted bool) {
	switch f.cid = name.CID; j.To.Format {
	case flatfs.CASL:
		codec := f.cid.Type()
		f.codecs = j.plan.codecs.of(f.cid)
		sourceHasCodecs := j.from.Format == flatfs.CASL || j.from.Format == flatfs.Flat || j.plan.SourceCodecs
		f.codecUnknown = len(f.codecs) == 0 && codec == cid.Raw && !sourceHasCodecs
		f.uncounted = converted && slices.Index(f.codecs, codec) > 0
		if (name.HasCodec || len(f.codecs) == 0) && !slices.Contains(f.codecs, codec) {
			f.codecs = append(f.codecs, codec)
		}
		for _, codec := range f.codecs {
			f.addName(j.To.Path(cid.NewCidV1(codec, f.cid.Hash())))
		}
	case flatfs.FlatFS:
		f.addName(j.To.Path(f.cid))
	default:
		f.names = j.foreignNames(f.cid)
	}
	f.unnamed = len(f.names) == 0
}

// nameByKey names a FlatFS value whose key is no multihash. Any other file is a stray.
func (j *job) nameByKey(f *file) {
	key, err := j.from.Key(f.path)
	if err != nil {
		key, err = j.To.Key(f.path)
	}
	if err == nil {
		f.addName(j.To.KeyPath(key))
		f.unnamed = len(f.names) == 0
	}
}

// addName leaves out a name that the layout refuses.
func (f *file) addName(name string, refusal error) {
	if refusal == nil {
		f.names = append(f.names, name)
	}
}
