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
	"github.com/caslfs/flatfs/internal/parallel"
)

// marker finds what some blocks keep from being collected.
type marker struct {
	store *flatfs.Store
	// marked is told of each block, from the goroutine that called follow or mark.
	marked func(cid.Cid)
	// atRisk returns the blocks that may yet turn out to be garbage, or nil for none.
	atRisk func() (*digestIndex, error)
	// lenient is for DAGs that may be half written: a block may be absent.
	lenient bool
	// skipsBlobs leaves a large block unread unless it starts like a node.
	skipsBlobs bool

	// linked has what follow has marked, and examined what mark has.
	linked, examined *blockSet
	// damaged are the blocks named raw that do not match their hashes.
	damaged []*BlockError
}

func (m *marker) keeps(c cid.Cid) bool { return m.linked.hasHash(c) || m.examined.hasHash(c) }

// follow marks all that blocks of known codecs reach.
func (m *marker) follow(ctx context.Context, blocks []cid.Cid) error {
	return walk(ctx, m.store, m.linked, blocks, parallelism(m.store), func(c cid.Cid, err error) error {
		m.marked(c)
		if m.lenient && errors.Is(err, flatfs.ErrNotFound) {
			return nil
		}
		return err
	})
}

// mark marks blocks and all below them, and reuses the slice. A raw name proves
// nothing: it is what FlatFS lists every block as, and what a put by multihash
// gives in CASL. Nor does a link, as the block may have come after it was followed.
func (m *marker) mark(ctx context.Context, blocks []cid.Cid) error {
	for mentioned := false; len(blocks) > 0; mentioned = true {
		blocks = slices.DeleteFunc(blocks, func(c cid.Cid) bool { return !m.examined.add(c) })
		found := make([]examination, len(blocks))
		err := parallel.Each(len(blocks), parallelism(m.store), func(i int) error {
			found[i] = m.examine(ctx, blocks[i])
			if err := found[i].err; errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) && isRaw(blocks[i]) {
				return ctx.Err()
			}
			return cmp.Or(ctx.Err(), blockError(blocks[i], found[i].err))
		})
		if err != nil {
			return err
		}
		var links, mentions []cid.Cid
		for i, block := range found {
			m.marked(blocks[i])
			if errors.Is(block.err, flatfs.ErrCorrupt) {
				m.damaged = append(m.damaged, &BlockError{blocks[i], block.err})
			}
			if mentions = append(mentions, block.mentions...); !mentioned {
				links = append(links, block.links...)
			} else if err := m.followMentioned(ctx, blocks[i], block.links); err != nil {
				return err
			}
		}
		if err := m.follow(ctx, links); err != nil {
			return err
		}
		blocks = mentions
	}
	return nil
}

// followMentioned names the block in a refusal, since no link leads the user to it.
func (m *marker) followMentioned(ctx context.Context, block cid.Cid, links []cid.Cid) error {
	if len(links) == 0 {
		return nil
	}
	err := m.follow(ctx, links)
	if IsDamage(err) {
		return fmt.Errorf("%w\nit is below a block that is kept because a raw block mentions it; if that DAG is not needed, run: casl rm %s", err, block)
	}
	return err
}

func isRaw(c cid.Cid) bool { return c.Type() == cid.Raw }

// checkDamage fails if a damaged block may have had children. A link that calls it raw shows that it had none.
func (m *marker) checkDamage() error {
	for _, block := range m.damaged {
		if !m.linked.has(block.CID) {
			return block
		}
	}
	return nil
}

// examination is what a block links to, or else what it mentions.
type examination struct {
	links, mentions []cid.Cid
	err             error
}

func (m *marker) examine(ctx context.Context, c cid.Cid) examination {
	if !isRaw(c) {
		block := readLinks(ctx, m.store, c)
		return examination{links: block.links, err: block.err}
	}
	file, err := m.store.Stat(ctx, c)
	if err != nil {
		return examination{err: err}
	}
	if file.Size > maxSniffed {
		mentions, err := m.searchLarge(ctx, file)
		return examination{mentions: mentions, err: err}
	}
	data, err := m.store.Get(ctx, c)
	if err != nil {
		return examination{err: err}
	}
	if _, links := sniff(data); len(links) > 0 {
		return examination{links: links}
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
	if m.skipsBlobs {
		if node, err := startsLikeNode(file); !node {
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
