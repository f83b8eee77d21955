package flatfs

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// BlockInfo describes one file of a store.
type BlockInfo struct {
	// CID is a raw CIDv1 in listings of FlatFS, which keeps no codec.
	CID cid.Cid
	// Path is relative to the store's root.
	Path string
	backend.Info
}

// All yields the CID in every file's name, in no order and in bounded memory. A
// CASL block that has two codecs comes twice. Blocks that are there throughout
// are never missed: a directory that cannot be read is an error, and the last item.
// Strays, misplaced files and keys that are not multihashes are left out.
func (s *Store) All(ctx context.Context) iter.Seq2[cid.Cid, error] {
	return func(yield func(cid.Cid, error) bool) {
		err := s.eachFile(ctx, false, func(id layout.ID, _ backend.Page, _ backend.Entry) bool {
			c := id.CID()
			return !c.Defined() || yield(c, nil)
		})
		if err != nil {
			yield(cid.Undef, err)
		}
	}
}

// Files is All with each file's path, size and time, which takes longer.
func (s *Store) Files(ctx context.Context) iter.Seq2[BlockInfo, error] {
	return func(yield func(BlockInfo, error) bool) {
		err := s.eachFile(ctx, true, func(id layout.ID, page backend.Page, entry backend.Entry) bool {
			c := id.CID()
			return !c.Defined() || yield(BlockInfo{CID: c, Path: page.Path(entry), Info: *entry.Info}, nil)
		})
		if err != nil {
			yield(BlockInfo{}, err)
		}
	}
}

// Blocks is All with each multihash once, under one of its codecs. A CASL block
// that is put under several during the listing may come twice.
func (s *Store) Blocks(ctx context.Context) iter.Seq2[cid.Cid, error] {
	return func(yield func(cid.Cid, error) bool) {
		began := time.Now()
		for page, err := range s.pages(ctx, false) {
			more := true
			if err == nil {
				err = s.eachBlockIn(ctx, began, page, func(id layout.ID, _ backend.Entry) {
					c := id.CID()
					more = more && (!c.Defined() || yield(c, nil))
				})
			}
			if more && err != nil {
				yield(cid.Undef, err)
			}
			if !more || err != nil {
				return
			}
		}
	}
}

// hashBufferSize has room for the multihash of any file name.
const hashBufferSize = 256

func (s *Store) pages(ctx context.Context, withInfo bool) iter.Seq2[backend.Page, error] {
	return s.backend.List(ctx, backend.ListOptions{Dirs: s.namer.IsShard, Info: withInfo})
}

// eachFile visits block files until visit returns false. The ID's hash lasts for the call only.
func (s *Store) eachFile(ctx context.Context, withInfo bool, visit func(layout.ID, backend.Page, backend.Entry) bool) error {
	for page, err := range s.pages(ctx, withInfo) {
		if err != nil {
			return err
		}
		more := true
		s.eachFileIn(page, func(id layout.ID, entry backend.Entry) bool {
			more = visit(id, page, entry)
			return more
		})
		if !more {
			break
		}
	}
	return nil
}

func (s *Store) eachFileIn(page backend.Page, visit func(layout.ID, backend.Entry) bool) {
	buf := make([]byte, 0, hashBufferSize)
	for _, entry := range page.Entries {
		id, ok := s.namer.FromFile(buf, page.Dir, entry.Name)
		if !ok || entry.Type != backend.TypeFile {
			continue
		}
		if id.Codec != cid.Raw {
			s.names.learn(id.Codec)
		}
		if !visit(id, entry) {
			break
		}
	}
}

// eachBlockIn visits the files that are their block's first name, in the order
// of the known codecs. That lists each multihash once without remembering any.
func (s *Store) eachBlockIn(ctx context.Context, began time.Time, page backend.Page, visit func(layout.ID, backend.Entry)) error {
	neighbours := pageIndex{began: began, page: page}
	var failure error
	s.eachFileIn(page, func(id layout.ID, entry backend.Entry) bool {
		if id.Codec != cid.Raw {
			for _, path := range s.names.preceding(id) {
				var earlier bool
				if earlier, failure = neighbours.lists(ctx, s.backend, path); earlier || failure != nil {
					return failure == nil
				}
			}
		}
		visit(id, entry)
		return true
	})
	return failure
}

// pageIndex answers from a page where it can, and asks the back end otherwise.
type pageIndex struct {
	began time.Time // when the listing did
	page  backend.Page
	files map[string]bool
}

// lists says whether the listing has a file, in this page or another.
func (f *pageIndex) lists(ctx context.Context, b backend.Backend, path string) (bool, error) {
	dir, name, _ := strings.Cut(path, "/")
	if dir != f.page.Dir || !f.page.Complete {
		info, err := b.Stat(ctx, path)
		if err == nil && info.ModTime.After(f.began) && !info.ModTime.After(time.Now()) {
			return false, nil // it may have come after its directory was read
		}
		return present(err)
	}
	if f.files == nil {
		f.files = make(map[string]bool, len(f.page.Entries))
		for _, entry := range f.page.Entries {
			f.files[entry.Name] = entry.Type == backend.TypeFile
		}
	}
	return f.files[name], nil
}
