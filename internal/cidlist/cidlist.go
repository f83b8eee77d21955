// Package cidlist reads lists of CIDs as people write them and as Kubo and casl
// print them. Every CID in the input is either returned or the cause of an error.
package cidlist

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ipfs/go-cid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/cidscan"
)

// List is what an input holds.
type List struct {
	// CIDs are the entries, in order and with repeats.
	CIDs []cid.Cid
	// Mentions are the other CIDs in the input.
	Mentions []Mention
}

// Mention is a CID that is no entry: it is in a comment or a name, or is the pin
// through which an entry is held.
type Mention struct {
	CID  cid.Cid
	Line int
	// CommentedOut says that the whole line is a comment.
	CommentedOut bool
}

// MentionsToKeep picks the mentions that garbage collection must treat as roots:
// those that the store has, unless their line is commented out.
func (l List) MentionsToKeep(ctx context.Context, store *flatfs.Store) (kept, skipped []Mention, err error) {
	for _, mention := range l.Mentions {
		_, err := store.Size(ctx, mention.CID)
		switch {
		case mention.CommentedOut || errors.Is(err, flatfs.ErrNotFound):
			skipped = append(skipped, mention)
		case err != nil:
			return nil, nil, fmt.Errorf("line %d: %s: %w", mention.Line, mention.CID, err)
		default:
			kept = append(kept, mention)
		}
	}
	return kept, skipped, nil
}

// Read reads lines of text and JSON values, in any mix, as UTF-8 or as UTF-16 with
// a byte order mark. Its errors start with the line's number.
func Read(r io.Reader) (List, error) {
	records := recordReader{in: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop))), line: 1}
	var p parser
	for {
		next, err := records.next()
		p.line = next.line
		switch {
		case err == io.EOF: //nolint:errorlint // a clean end is bare
			p.dropListedMentions()
			return p.List, nil
		case err != nil:
		case next.isJSON:
			err = p.parseJSON(next.text)
		default:
			err = p.parseLine(next.text)
		}
		if err != nil {
			return List{}, fmt.Errorf("line %d: %w", next.line, err)
		}
	}
}

type parser struct {
	List
	line int
}

// mention notes the CIDs in free text.
func (p *parser) mention(text string, commentedOut bool) {
	for _, match := range cidscan.Find(text) {
		// Most repeat the entry before them, as a block's path does, and need no memory.
		if match.CID.Defined() && (len(p.CIDs) == 0 || !match.Repeats(p.CIDs[len(p.CIDs)-1])) {
			p.Mentions = append(p.Mentions, Mention{match.CID, p.line, commentedOut})
		}
	}
}

func (p *parser) dropListedMentions() {
	if len(p.Mentions) == 0 {
		return
	}
	listed := map[cid.Cid]bool{}
	for _, c := range p.CIDs {
		listed[cid.NewCidV1(c.Type(), c.Hash())] = true
	}
	p.Mentions = slices.DeleteFunc(p.Mentions, func(m Mention) bool { return listed[cid.NewCidV1(m.CID.Type(), m.CID.Hash())] })
}
