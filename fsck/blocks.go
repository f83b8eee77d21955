package fsck

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// checkBlocks hashes every file that is named like a block, and reports the others.
func (s *scan) checkBlocks(ctx context.Context) error {
	return maintenance.Walker{
		Backend: s.backend, Workers: readers, Progress: s.Progress, Phase: "verify",
		OnDirError: func(dir string, err error) error {
			kind := Stray
			if maintenance.MayBeShard(dir, s.layouts...) {
				kind = Unreadable
			}
			return s.add(Finding{Kind: kind, Path: dir, Detail: err.Error()}, 0)
		},
	}.Walk(ctx, s.checkEntry)
}

func (s *scan) checkEntry(ctx context.Context, path string, entry backend.Entry) error {
	if entry.Type != backend.TypeFile {
		return s.add(Finding{Kind: Stray, Path: path, Detail: "not a file"}, 0)
	}
	name := layout.Recognize(s.layout, path)
	if s.inSecondLayout(path) {
		name = layout.Recognize(s.second, path)
		name.Placement = layout.Misplaced
	} else if name.Placement == layout.Stray || maintenance.Outside(s.backend, path, s.layout) {
		info, _ := s.backend.Stat(ctx, path)
		if entry.Name[0] == '.' { // usage leaves hidden files out
			info.Size = 0
		}
		return s.add(nonBlock(path, name), info.Size)
	}
	size, fault := block.MatchFile(ctx, s.backend, path, name.CID)
	if ctx.Err() != nil || errors.Is(fault, backend.ErrNotFound) { // deleted since it was listed
		return ctx.Err()
	}
	f := s.classify(path, name, size, fault)
	switch {
	case f.Kind == Corrupt && isPlaceholder(ctx, s.backend, path, size):
		f.Detail = placeholderDetail
	case f.Kind == Unverifiable && fault == nil:
		s.anyWeakMatch.Store(true)
	}
	if err := s.add(f, size); err != nil || name.Placement != layout.Canonical || f.Kind != "" && f.Kind != Unverifiable {
		return err
	}
	return s.checkCodec(ctx, f)
}

// inSecondLayout says whether a second marker's layout keeps a block at the path.
func (s *scan) inSecondLayout(path string) bool {
	return s.second.Format != "" && layout.Recognize(s.second, path).Placement == layout.Canonical
}

// classify gives the finding for a file that is named like a block, and whose hash
// check ended with fault. A file that fails is damaged only where a store would have
// put the block. Anywhere else it is a stray, since people name their own files after CIDs.
func (s *scan) classify(path string, name layout.Name, size int64, fault error) Finding {
	is := func(kind Kind, detail string) Finding { return Finding{kind, path, name.CID, detail} }
	canonical, mismatch := name.Placement == layout.Canonical, errors.Is(fault, flatfs.ErrMismatch)
	if fault == nil && (canonical || s.layout.Format == flatfs.Flat) {
		if !block.Verifiable(name.CID) {
			return is(Unverifiable, "it matches its digest, which is too short to prove anything")
		}
		return is("", "")
	}
	stored := canonical || s.inSecondLayout(path) || mismatch && name.Placement == layout.Legacy && name.OtherKey
	proper, nameErr := s.layout.Path(name.CID)
	switch {
	case block.ReadFailure(fault) != nil:
		return is(Unreadable, fault.Error())
	case stored && mismatch && size == 0:
		return is(Empty, "")
	case stored && mismatch:
		return is(Corrupt, "")
	case canonical:
		return is(Unverifiable, fault.Error())
	case fault != nil && !stored && name.OtherKey:
		return nonBlock(path, name)
	case fault != nil && !stored:
		return is(Stray, "named like a block, but its bytes do not show it to be one")
	case nameErr != nil:
		return is(Stray, "a block that is not named as this layout names them")
	case name.Placement == layout.Legacy:
		return is(Legacy, "belongs at "+proper)
	}
	return is(Misplaced, "belongs at "+proper)
}

// nonBlock is the finding for a file whose name holds no CID.
func nonBlock(filePath string, name layout.Name) Finding {
	switch file := path.Base(filePath); {
	case name.OtherKey:
		return Finding{Kind: Unverifiable, Path: filePath, Detail: "its key is not a multihash"}
	case strings.HasPrefix(file, "put-"), strings.HasPrefix(file, ".caslfs-"): // early go-ds-flatfs's, and ours on another mount
		return Finding{Kind: Temp, Path: filePath}
	}
	return Finding{Kind: Stray, Path: filePath}
}

// checkCodec asks the store for a CASL block by its multihash alone, as Kubo does,
// unless its codec is in the table. It reports each codec that hides blocks once.
func (s *scan) checkCodec(ctx context.Context, file Finding) error {
	codec := file.CID.Type()
	if s.store == nil || s.layout.Format != flatfs.CASL {
		return nil
	}
	if recorded, err := s.codecs.Load(ctx); err != nil || slices.Contains(recorded, codec) {
		return err
	}
	if _, reported := s.unrecorded.Load(codec); reported {
		return nil
	}
	if has, err := s.store.Datastore().Has(ctx, flatfs.Key(file.CID)); outOfReach(err) { // which has its own finding
		return nil
	} else if has || err != nil {
		return err
	}
	if _, err := s.backend.Stat(ctx, file.Path); errors.Is(err, backend.ErrNotFound) { // deleted meanwhile
		return nil
	}
	if _, reported := s.unrecorded.LoadOrStore(codec, true); reported {
		return nil
	}
	detail := fmt.Sprintf("lacks the codec %#x, so its blocks are not found by multihash", codec)
	return s.add(Finding{Kind: BadMarker, Path: layout.CodecDir, CID: file.CID, Detail: detail}, 0)
}
