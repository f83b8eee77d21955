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
	return func(yield func(cid.Cid, error) bool) { listing{store: s}.yieldCIDs(ctx, yield) }
}

// Files is All with each file's path, size and time, which takes longer.
func (s *Store) Files(ctx context.Context) iter.Seq2[BlockInfo, error] {
	return func(yield func(BlockInfo, error) bool) {
		err := listing{store: s, withInfo: true}.each(ctx, func(id layout.ID, page *backend.Page, entry backend.Entry) bool {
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
		listing{store: s, onceSince: time.Now()}.yieldCIDs(ctx, yield)
	}
}

// listing is one pass over a store's block files.
type listing struct {
	store    *Store
	withInfo bool
	// onceSince is when the listing began, if it is to give each multihash once. It then
	// skips a file if the block has a preceding name, and so has nothing to remember.
	onceSince time.Time
}

// visitFunc returns false to end the listing. The ID's hash lasts for the call only.
type visitFunc func(layout.ID, *backend.Page, backend.Entry) bool

// hashBufferSize has room for the multihash of any file name.
const hashBufferSize = 256

func (l listing) yieldCIDs(ctx context.Context, yield func(cid.Cid, error) bool) {
	err := l.each(ctx, func(id layout.ID, _ *backend.Page, _ backend.Entry) bool {
		c := id.CID()
		return !c.Defined() || yield(c, nil)
	})
	if err != nil {
		yield(cid.Undef, err)
	}
}

func (l listing) pages(ctx context.Context) iter.Seq2[backend.Page, error] {
	return l.store.backend.List(ctx, backend.ListOptions{Dirs: l.store.namer.IsShard, Info: l.withInfo})
}

func (l listing) each(ctx context.Context, visit visitFunc) error {
	for page, err := range l.pages(ctx) {
		if err != nil {
			return err
		}
		if more, err := l.eachIn(ctx, page, visit); !more {
			return err
		}
	}
	return nil
}

func (l listing) eachIn(ctx context.Context, page backend.Page, visit visitFunc) (more bool, err error) {
	s, buf := l.store, make([]byte, 0, hashBufferSize)
	index := pageIndex{began: l.onceSince, page: page}
entries:
	for _, entry := range page.Entries {
		id, ok := s.namer.FromFile(buf, page.Dir, entry.Name)
		if !ok || entry.Type != backend.TypeFile {
			continue
		}
		if id.Codec != cid.Raw { // Raw is always known, and no name precedes it.
			s.names.learn(id.Codec)
		}
		if id.Codec != cid.Raw && !l.onceSince.IsZero() {
			for _, path := range s.names.preceding(id) {
				if listed, err := index.lists(ctx, s.backend, path); err != nil {
					return false, err
				} else if listed {
					continue entries
				}
			}
		}
		if !visit(id, &page, entry) {
			return false, nil
		}
	}
	return true, nil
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
