package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/parallel"
)

// marker finds what some blocks keep from being collected.
type marker struct {
	store *flatfs.Store
	// marked is told of each block, from the goroutine that called follow or mark.
	marked func(cid.Cid)
	// atRisk returns the blocks that may yet turn out to be garbage, or nil for none.
	atRisk func() (*digestIndex, error)
	// allowAbsent lets a link lead to a block that is not there.
	allowAbsent bool
	// skipBlobs leaves a large block unread unless it starts like a node.
	skipBlobs bool

	// linked has the blocks that follow reached, and examined those that mark read.
	linked, examined *links.Set
	// damaged are the blocks named raw that do not match their hashes.
	damaged []*BlockError
}

func newMarker(store *flatfs.Store, marked func(cid.Cid), atRisk func() (*digestIndex, error)) *marker {
	return &marker{store: store, marked: marked, atRisk: atRisk, linked: links.NewSet(), examined: links.NewSet()}
}

func (m *marker) keeps(c cid.Cid) bool { return m.linked.HasHash(c) || m.examined.HasHash(c) }

// follow marks all that blocks of known codecs reach.
func (m *marker) follow(ctx context.Context, blocks []cid.Cid) error {
	return links.Walk(ctx, m.store, m.linked, blocks, parallelism(m.store), func(c cid.Cid, err error) error {
		m.marked(c)
		if m.allowAbsent && errors.Is(err, flatfs.ErrNotFound) {
			return nil
		}
		return err
	})
}

// mark marks blocks and all below them, and overwrites the slice. Unlike follow, it does
// not take a raw block for a leaf: FlatFS lists every block as raw, and so does CASL after
// a put by multihash. It also reads blocks that follow has marked, which may have been
// absent then. Each round examines the blocks that the round before found mentioned.
func (m *marker) mark(ctx context.Context, blocks []cid.Cid) error {
	for mentioned := false; len(blocks) > 0; mentioned = true {
		blocks = slices.DeleteFunc(blocks, func(c cid.Cid) bool { return !m.examined.Add(c) })
		found := make([]examination, len(blocks))
		err := parallel.Each(len(blocks), parallelism(m.store), func(i int) error {
			found[i] = m.examine(ctx, blocks[i])
			if err := found[i].err; errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) && isRaw(blocks[i]) {
				return ctx.Err()
			}
			return cmp.Or(ctx.Err(), links.Wrap(blocks[i], found[i].err))
		})
		if err != nil {
			return err
		}
		var children, mentions []cid.Cid
		for i, block := range found {
			m.marked(blocks[i])
			if errors.Is(block.err, flatfs.ErrCorrupt) {
				m.damaged = append(m.damaged, &BlockError{CID: blocks[i], Err: block.err})
			}
			if mentions = append(mentions, block.mentions...); !mentioned {
				children = append(children, block.children...)
			} else if err := m.followMentioned(ctx, blocks[i], block.children); err != nil {
				return err
			}
		}
		if err := m.follow(ctx, children); err != nil {
			return err
		}
		blocks = mentions
	}
	return nil
}

// followMentioned is follow for the children of a block that was only mentioned. Its
// error names that block, which the user could not find by following links.
func (m *marker) followMentioned(ctx context.Context, block cid.Cid, children []cid.Cid) error {
	if len(children) == 0 {
		return nil
	}
	err := m.follow(ctx, children)
	if links.IsDamage(err) {
		return fmt.Errorf("%w\nit is below a block that is kept because a raw block mentions it; if that DAG is not needed, run: casl rm %s", err, block)
	}
	return err
}

func isRaw(c cid.Cid) bool { return c.Type() == cid.Raw }

// checkDamage fails if a damaged block may have had children. It had none if a link gives its codec as raw.
func (m *marker) checkDamage() error {
	for _, block := range m.damaged {
		if !m.linked.Has(block.CID) {
			return block
		}
	}
	return nil
}

// examination is what a block links to, or else what it mentions.
type examination struct {
	children, mentions []cid.Cid
	err                error
}

func (m *marker) examine(ctx context.Context, c cid.Cid) examination {
	if !isRaw(c) {
		children, err := links.Read(ctx, m.store, c)
		return examination{children: children, err: err}
	}
	file, err := m.store.Stat(ctx, c)
	if err != nil {
		return examination{err: err}
	}
	if file.Size > links.MaxSniffed {
		mentions, err := m.searchLarge(ctx, file)
		return examination{mentions: mentions, err: err}
	}
	data, err := m.store.Get(ctx, c)
	if err != nil {
		return examination{err: err}
	}
	if _, children := links.Sniff(data); len(children) > 0 {
		return examination{children: children}
	}
	index, err := m.atRisk()
	if index == nil {
		return examination{err: err}
	}
	finder := newMentionFinder(ctx, index)
	finder.search(data)
	return examination{mentions: finder.finish()}
}

// searchLarge reads a block once, as a stream. [flatfs.Store.Open] would read it twice.
func (m *marker) searchLarge(ctx context.Context, info flatfs.BlockInfo) ([]cid.Cid, error) {
	index, err := m.atRisk()
	if index == nil {
		return nil, err
	}
	file, err := m.store.Backend().Open(ctx, info.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if m.skipBlobs {
		if node, err := links.StartsLikeNode(file); !node {
			return nil, err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	finder := newMentionFinder(ctx, index)
	switch err = flatfs.Verify(info.CID, io.TeeReader(file, finder)); {
	case errors.Is(err, flatfs.ErrUnverifiable):
		_, err = io.Copy(finder, file)
	case errors.Is(err, flatfs.ErrMismatch):
		err = fmt.Errorf("%w: %s does not match its hash", flatfs.ErrCorrupt, m.store.Backend().Location(info.Path))
	}
	return finder.finish(), err
}
