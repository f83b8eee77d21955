package convert

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

const (
	planVersion = 1
	entrySize   = 16
)

// plan is all that a later run needs to finish or reverse a conversion. It is kept
// in [layout.ConvertingFile] as a line of JSON, and then the codec table.
type plan struct {
	Version int        `json:"converting"`
	From    planLayout `json:"from"`
	To      planLayout `json:"to"`
	// Source is where the blocks come from, or empty if they are converted in place.
	Source   string `json:"source,omitempty"`
	Unwalked int64  `json:"unwalked,omitempty"`
	// SourceCodecs says that the table has the codecs of a CASL source, which FlatFS
	// names lack. Otherwise it has those that the roots gave, for the new names.
	SourceCodecs bool `json:"sourceCodecs,omitempty"`
	// Names are the old paths in a flat directory, which may spell a CID in any way.
	Names []string `json:"names,omitempty"`

	codecs codecTable
}

type planLayout struct {
	Format    flatfs.Format `json:"format"`
	Shard     string        `json:"shard,omitempty"`
	Extension string        `json:"extension,omitempty"`
}

func describe(l flatfs.Layout) planLayout {
	if l.Shard == nil {
		return planLayout{Format: l.Format}
	}
	return planLayout{l.Format, l.Shard.Short(), l.Extension}
}

func (l planLayout) layout() flatfs.Layout {
	shard, _ := flatfs.ParseShard(l.Shard)
	return flatfs.Layout{Format: l.Format, Shard: shard, Extension: l.Extension}
}

func (p *plan) inPlace() bool { return p.Source == "" }

func (p *plan) size() int64 {
	header, _ := json.Marshal(p)
	return int64(len(header)) + 1 + entrySize*int64(len(p.codecs))
}

func (p *plan) encode() []byte {
	header, _ := json.Marshal(p) // strings and numbers
	content := slices.Grow(append(header, '\n'), entrySize*len(p.codecs))
	for _, entry := range p.codecs {
		content = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(content, entry.block), entry.codec)
	}
	return content
}

func decodePlan(content []byte) (p plan, ok bool) {
	header, table, _ := bytes.Cut(content, []byte("\n"))
	if json.Unmarshal(header, &p) != nil || p.Version != planVersion || len(table)%entrySize != 0 {
		return p, false
	}
	p.codecs = make(codecTable, 0, len(table)/entrySize)
	for ; len(table) > 0; table = table[entrySize:] {
		p.codecs = append(p.codecs, codecEntry{binary.BigEndian.Uint64(table), binary.BigEndian.Uint64(table[8:])})
	}
	_, err := p.To.layout().Normalize()
	// An undo makes paths from these, so none may lead out of the store.
	safe := !strings.ContainsAny(p.From.Extension, `/\`) && !slices.ContainsFunc(p.Names, func(name string) bool {
		return !filepath.IsLocal(name) || strings.Count(filepath.ToSlash(name), "/") > 1 || !layout.Recognize(flat, name).CID.Defined()
	})
	return p, err == nil && safe && (p.From.layout().Shard != nil || p.From.Format == flatfs.Flat)
}

// readPlan fails with [ErrNothingToUndo] if there is none.
func readPlan(ctx context.Context, b backend.Backend) (plan, error) {
	content, err := b.Read(ctx, layout.ConvertingFile, backend.MaxRead)
	if errors.Is(err, backend.ErrNotFound) {
		return plan{}, fmt.Errorf("%s: %w", b.Location(""), ErrNothingToUndo)
	} else if err != nil {
		return plan{}, err
	}
	p, ok := decodePlan(content)
	if !ok {
		return p, fmt.Errorf("%s is damaged, or from a later release; delete it, and run `casl repair`", b.Location(layout.ConvertingFile))
	}
	return p, nil
}

// loadPlan takes up the target's unfinished conversion, which must be this one, or starts a new plan.
func (j *job) loadPlan(ctx context.Context, source string) (err error) {
	if j.To, err = j.To.Normalize(); err != nil {
		return err
	}
	if j.plan, err = readPlan(ctx, j.target); errors.Is(err, ErrNothingToUndo) {
		j.plan = plan{Version: planVersion, To: describe(j.To), Source: source}
		return nil
	} else if err != nil {
		return err
	}
	if j.plan.Source != source || j.plan.To != describe(j.To) {
		return fmt.Errorf("%s: %w", j.target.Location(""), flatfs.ErrConverting)
	}
	j.resumed, j.from, j.Roots = true, j.plan.From.layout(), nil
	return nil
}
