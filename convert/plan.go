package convert

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

const (
	planVersion = 1
	entrySize   = 16
)

// plan is all that a later run needs to finish a conversion. It is kept in
// [flatfs.ConvertingFile] as a line of JSON, and then the codec table.
type plan struct {
	Version int        `json:"converting"`
	From    planLayout `json:"from"`
	To      planLayout `json:"to"`
	// Source is where the blocks come from, or empty if they are converted in place.
	Source   string `json:"source,omitempty"`
	Unwalked int64  `json:"unwalked,omitempty"`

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

func (p plan) encode() []byte {
	header, _ := json.Marshal(p) // strings and numbers
	content := append(append(make([]byte, 0, len(header)+1+entrySize*len(p.codecs)), header...), '\n')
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
	return p, err == nil && (p.From.layout().Shard != nil || p.From.Format == flatfs.Flat)
}

// command is what finishes the conversion of a store.
func (p plan) command(store string) string {
	flags := fmt.Sprintf("--to %s --shard %s", p.To.Format, p.To.Shard)
	if p.To.Format == flatfs.CASL && p.To.Extension != "" {
		flags += " --ext " + p.To.Extension
	}
	if p.Source == "" {
		return fmt.Sprintf("casl --store %s convert %s", store, flags)
	}
	return fmt.Sprintf("casl --store %s convert %s %s", p.Source, flags, store)
}

// resume takes up the target's unfinished conversion, which must be this one.
func (j *job) resume(ctx context.Context, source string) error {
	content, err := j.target.Read(ctx, flatfs.ConvertingFile, backend.MaxRead)
	if errors.Is(err, backend.ErrNotFound) {
		j.plan = plan{Version: planVersion, To: describe(j.To), Source: source}
		return nil
	} else if err != nil {
		return err
	}
	if j.plan, j.resumed = decodePlan(content); !j.resumed {
		return fmt.Errorf("%s is damaged, or from a later release; delete it, and run `casl repair`", j.target.Location(flatfs.ConvertingFile))
	}
	if j.plan.Source != source || j.plan.To != describe(j.To) {
		return fmt.Errorf("%w: %s", flatfs.ErrConverting, j.plan.command(j.target.Location("")))
	}
	j.from, j.Roots = j.plan.From.layout(), nil
	return nil
}

// shut keeps every reader out. go-ds-flatfs refuses a folder that has no
// SHARDING only if it is not empty, so the plan comes first.
func (j *job) shut(ctx context.Context) error {
	if !j.resumed {
		if err := j.target.Create(ctx, flatfs.ConvertingFile, j.plan.encode()); err != nil {
			return err
		}
	}
	markers := []string{flatfs.ShardingFile, flatfs.CASLFile}
	if j.plan.Source == "" && j.from.Format == flatfs.FlatFS {
		markers = append(markers, flatfs.ReadmeFile)
	}
	return j.target.Remove(ctx, markers, backend.Now)
}

// reopen ends the conversion. From the marker on, go-ds-flatfs finds every block.
func (j *job) reopen(ctx context.Context) error {
	if tidier, ok := j.target.(backend.Tidier); ok {
		ours := func(folder string) bool {
			return folder[0] != '.' && j.couldBeShard(folder) || folder == flatfs.CodecFolder
		}
		if err := tidier.Prune(ctx, ours); err != nil {
			return err
		}
	}
	if err := j.target.Sync(ctx); err != nil {
		return err
	}
	if err := j.commit(); err != nil {
		return err
	}
	marker, _, _ := j.To.Marker()
	if err := j.shelf.Unblocked(ctx, marker, func() error { return flatfs.WriteMarker(ctx, j.target, j.To) }); err != nil {
		return err
	}
	return j.target.Remove(ctx, []string{flatfs.ConvertingFile}, backend.Now)
}
