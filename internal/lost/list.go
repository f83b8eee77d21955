// Package lost keeps the list of blocks that a store had and lost, and decides
// whether such a block may have had children. `casl repair` and the Kubo plugin
// share it, so that garbage collection keeps what lay below a lost block until
// the operator gives it up.
package lost

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ipfs/go-cid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/ctxio"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// File has a line for each lost block: its CID, then its [Block.LeafSize] unless
// that is 0, then the word "dropped" if [Block.Dropped].
const File = maintenance.QuarantineDir + "/LOST"

const (
	droppedWord = "dropped"
	// maxFileSize is room for about four million blocks.
	maxFileSize = 256 << 20
)

// ErrDamaged reports a list that cannot be understood in full.
var ErrDamaged = errors.New("the list of lost blocks is damaged")

// Block is one lost block.
type Block struct {
	CID cid.Cid
	// LeafSize is the result of [LeafSize] on what was left of the block.
	LeafSize int
	// Dropped says that GC may go on without the block: the operator has given
	// it up, or a repair has found that it is a leaf.
	Dropped bool
}

// List is a set of lost blocks, by multihash.
type List map[string]Block

// Get finds a block by any of its CIDs.
func (l List) Get(c cid.Cid) (Block, bool) {
	block, listed := l[string(c.Hash())]
	return block, listed
}

// Set adds a block, or replaces its entry.
func (l List) Set(block Block) { l[string(block.CID.Hash())] = block }

// Delete removes a block's entry, if there is one.
func (l List) Delete(c cid.Cid) { delete(l, string(c.Hash())) }

// Read returns a store's list, which is empty if it has none. With [ErrDamaged]
// it also returns the entries that it could make out.
func Read(ctx context.Context, b backend.Backend) (List, error) {
	file, err := b.Open(ctx, File)
	if errors.Is(err, backend.ErrNotFound) {
		return List{}, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if file.Size() > maxFileSize {
		return List{}, fmt.Errorf("%s: %w: it is larger than %d MiB", b.Location(File), ErrDamaged, maxFileSize>>20)
	}
	list, err := parse(ctxio.Reader(ctx, file))
	if err != nil {
		err = fmt.Errorf("%s: %w", b.Location(File), err)
	}
	return list, err
}

func parse(r io.Reader) (List, error) {
	var (
		list   = List{}
		damage error
		lines  = bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	)
	for number := 1; lines.Scan(); number++ {
		words := strings.Fields(lines.Text())
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if block, err := parseLine(words); err == nil {
			list.Set(block)
		} else if damage == nil {
			damage = fmt.Errorf("%w: line %d: %w", ErrDamaged, number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return list, fmt.Errorf("%w: a line is longer than %d bytes", ErrDamaged, bufio.MaxScanTokenSize)
	} else if err != nil {
		return nil, err
	}
	return list, damage
}

func parseLine(words []string) (block Block, err error) {
	if block.CID, err = flatfs.ParseCID(words[0]); err != nil {
		return block, err
	}
	for _, word := range words[1:] {
		if strings.EqualFold(word, droppedWord) {
			block.Dropped = true
		} else if block.LeafSize, err = strconv.Atoi(word); err != nil || block.LeafSize < 0 {
			return block, fmt.Errorf("%.80q is neither a size nor %q", word, droppedWord)
		}
	}
	return block, nil
}

func (l List) encode() []byte {
	lines := make([][]byte, 0, len(l))
	for _, block := range l {
		line := []byte(block.CID.String())
		if block.LeafSize > 0 {
			line = strconv.AppendInt(append(line, ' '), int64(block.LeafSize), 10)
		}
		if block.Dropped {
			line = append(line, " "+droppedWord...)
		}
		lines = append(lines, append(line, '\n'))
	}
	slices.SortFunc(lines, bytes.Compare)
	return slices.Concat(lines...)
}

// Write durably replaces a store's list.
func (l List) Write(ctx context.Context, b backend.Backend) error {
	if len(l) == 0 {
		return b.Remove(ctx, []string{File}, backend.Sync)
	}
	content := l.encode()
	if len(content) > maxFileSize {
		return fmt.Errorf("%d lost blocks are more than %s can list; restore some from a backup first", len(l), b.Location(File))
	}
	return block.Value{Data: content}.WriteTo(ctx, b, File)
}
