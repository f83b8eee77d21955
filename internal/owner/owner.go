// Package owner keeps the record of who decides what in a store is garbage:
// casl, from the roots that it is given, or a Kubo repo, from its pins.
package owner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// File holds one line: `casl`, or `kubo "PATH"`. Its directory is hidden, so
// stock Kubo and listings pass over it.
const File = layout.OwnerFile

// maxSize leaves room for the longest path with every byte escaped.
const maxSize = 256 << 10

// ErrDamaged reports a record that cannot be understood. It may have been a claim.
var ErrDamaged = errors.New("the record of the store's owner is damaged")

// Kind is the kind of a store's owner.
type Kind string

const (
	// Unknown is a store that has no record.
	Unknown Kind = ""
	// Casl is a store that casl made, or that the user adopted.
	Casl Kind = "casl"
	// Kubo is a store that a Kubo repo has claimed.
	Kubo Kind = "kubo"
)

// Record says who owns a store.
type Record struct {
	Kind Kind
	// Repo is the absolute path of the Kubo repo, as that node sees it.
	Repo string
}

// encode quotes the path, which keeps any byte of it and shows a record that was cut short.
func (r Record) encode() []byte {
	if r.Kind == Kubo {
		return fmt.Appendf(nil, "%s %q\n", r.Kind, r.Repo)
	}
	return fmt.Appendf(nil, "%s\n", r.Kind)
}

func decode(content []byte) (Record, bool) {
	text := layout.TrimText(string(content))
	if quoted, ok := strings.CutPrefix(text, string(Kubo)+" "); ok {
		repo, err := strconv.Unquote(quoted)
		return Record{Kubo, repo}, err == nil && repo != ""
	}
	return Record{Kind: Casl}, text == string(Casl)
}

// Read returns the store's record, or the zero Record if it has none.
func Read(ctx context.Context, b backend.Backend) (Record, error) {
	content, err := b.Read(ctx, File, maxSize)
	if errors.Is(err, backend.ErrNotFound) {
		return Record{}, nil
	} else if err != nil && !errors.Is(err, backend.ErrTooLarge) {
		return Record{}, fmt.Errorf("cannot tell who owns the store: %w", err)
	}
	record, ok := decode(content)
	if !ok {
		return Record{}, fmt.Errorf("%s: %w; if a Kubo repo uses the store, name that repo, and otherwise delete this file", b.Location(File), ErrDamaged)
	}
	return record, nil
}

// ClaimForKubo durably records that the repo at repoPath uses the store, in
// place of any other record. It writes nothing if the record says so already.
func ClaimForKubo(ctx context.Context, b backend.Backend, repoPath string) error {
	repoPath, err := filepath.Abs(repoPath)
	if err != nil {
		return err
	}
	claim := Record{Kubo, repoPath}
	if found, err := Read(ctx, b); err == nil && found == claim {
		return nil
	}
	return b.Write(ctx, []backend.Write{{Paths: []string{File}, Data: claim.encode(), Unverifiable: true}}, backend.Sync)
}

// ClaimForCasl durably makes a store that has no record casl's own. It never
// replaces a record, so it cannot undo the claim of a node that is starting.
func ClaimForCasl(ctx context.Context, b backend.Backend) error {
	if err := backend.Create(ctx, b, File, Record{Kind: Casl}.encode()); !errors.Is(err, backend.ErrExists) {
		return err
	}
	return nil
}

// Forget durably removes the record.
func Forget(ctx context.Context, b backend.Backend) error {
	return b.Remove(ctx, []string{File}, backend.Sync)
}

// Begin gives a store that is being made its first owner, which is [Casl] or
// [Unknown]. A store that was there before may have left its record, as
// `rm -r store/*` does. Kubo's claim then stays, but casl's must not pass to a
// store of another program.
func Begin(ctx context.Context, b backend.Backend, kind Kind) error {
	if kind == Casl {
		return ClaimForCasl(ctx, b)
	}
	if left, err := Read(ctx, b); left.Kind == Casl {
		return Forget(ctx, b)
	} else if !errors.Is(err, ErrDamaged) {
		return err
	}
	return nil
}
