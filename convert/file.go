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
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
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
	// astray is a block that was out of place, so that another file may have its name.
	astray bool
	// guessed is a block that is raw for want of a codec.
	guessed bool
	// second is a further name of a block that this conversion has named.
	second bool
}

// classify reads a file only if it is out of place. One that is in place is
// converted whatever it holds, so that damage never turns into absence.
func (j *job) classify(ctx context.Context, path string) (file, error) {
	f := file{path: path}
	name, converted := atHome(j.To, path)
	if converted && j.To.Format == flatfs.Flat || j.hasOldName(path) {
		return file{path: path, names: []string{path}}, nil
	}
	placed := converted
	if !placed {
		name, placed = atHome(j.from, path)
	}
	if !placed && !j.undoing { // an undo leaves alone what the conversion has not named
		if name = layout.Recognize(j.from, path); name.Placement == layout.Stray && !name.OtherKey {
			name = layout.Recognize(j.To, path)
		}
	}
	if name.Placement == layout.Misplaced || name.Placement == layout.Legacy {
		_, err := blockcheck.MatchFile(ctx, j.source, path, name.CID)
		if blockcheck.ReadFailure(err) != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, backend.ErrNotFound) {
			return f, err
		} else if err != nil {
			name.Placement = layout.Stray
		}
		f.astray = true
	}
	if name.Placement == layout.Stray {
		return j.byKey(f), nil
	}
	if f.cid = name.CID; j.To.Format != flatfs.CASL {
		return j.withName(f, f.cid), nil
	}

	f.codecs = j.plan.codecs.of(f.cid)
	keepsCodecs := j.from.Format == flatfs.CASL || j.from.Format == flatfs.Flat || j.plan.SourceCodecs
	f.guessed = len(f.codecs) == 0 && f.cid.Type() == cid.Raw && !keepsCodecs
	f.second = converted && slices.Index(f.codecs, f.cid.Type()) > 0
	if (name.HasCodec || len(f.codecs) == 0) && !slices.Contains(f.codecs, f.cid.Type()) {
		f.codecs = append(f.codecs, f.cid.Type())
	}
	for _, codec := range f.codecs {
		f = j.withName(f, cid.NewCidV1(codec, f.cid.Hash()))
	}
	return f, nil
}

// atHome recognizes a file that has its name in the layout, also in a directory that
// has the other layout's letter case on a file system that ignores case.
func atHome(l flatfs.Layout, path string) (layout.Name, bool) {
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

func (j *job) withName(f file, c cid.Cid) file {
	if j.To.Format == flatfs.Helia || j.To.Format == flatfs.Flat {
		f.names = j.foreignNames(c)
	} else if name, err := j.To.Path(c); err == nil {
		f.names = append(f.names, name)
	}
	f.unnamed = len(f.names) == 0
	return f
}

// byKey names a FlatFS value whose key is no multihash.
func (j *job) byKey(f file) file {
	key, err := j.from.Key(f.path)
	if err != nil {
		key, err = j.To.Key(f.path)
	}
	if err != nil {
		return f
	}
	if name, err := j.To.KeyPath(key); err == nil {
		f.names = []string{name}
	}
	f.unnamed = len(f.names) == 0
	return f
}
