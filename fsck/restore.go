package fsck

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/lost"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// wanted is the files that have yet to be restored, by multihash. One with no
// Kind is from [LostFile], and does not exist.
type wanted struct {
	mu     sync.Mutex
	byHash map[string][]Finding
}

func hashOf(c cid.Cid) string { return string(c.Hash()) }

func (w *wanted) add(files ...Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range files {
		w.byHash[hashOf(f.CID)] = append(w.byHash[hashOf(f.CID)], f)
	}
}

func (w *wanted) take(c cid.Cid) []Finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer delete(w.byHash, hashOf(c))
	return w.byHash[hashOf(c)]
}

// restoreDamaged restores what it can of the damaged files and of the blocks that
// earlier repairs lost, and records the loss of the rest.
func (r *repair) restoreDamaged(ctx context.Context) error {
	earlier, err := r.readLost(ctx)
	if err != nil {
		return err
	}
	want, err := r.findWanted(ctx, earlier)
	if err != nil {
		return err
	}
	for _, source := range append([]Source{wellKnown, r.fromItself}, r.From...) {
		var cids []cid.Cid
		for _, files := range want.byHash {
			cids = append(cids, files[0].CID)
		}
		if len(cids) == 0 {
			break
		}
		advance := maintenance.StartPhase(r.Progress, "restore", 0)
		err := source(ctx, cids, func(c cid.Cid, _ int64, content io.Reader) error {
			advance(1)
			return r.restore(ctx, want, c, content)
		})
		if err != nil {
			return err
		}
	}
	rest := slices.Concat(slices.Collect(maps.Values(want.byHash))...)
	slices.SortFunc(rest, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return r.recordLosses(ctx, rest, earlier)
}

func (r *repair) findWanted(ctx context.Context, earlier lost.List) (*wanted, error) {
	want := &wanted{byHash: map[string][]Finding{}}
	var misplaced []Finding
	for _, f := range slices.Concat(r.findings[Corrupt], r.findings[Empty], r.findings[Unreadable]) {
		switch canonical, _ := r.layout.Path(f.CID); {
		case !f.CID.Defined(): // a directory
			r.report(Left, f, "")
		case f.Path != canonical:
			misplaced = append(misplaced, f)
		case !r.movedTo[f.Path]: // or else a healthy file has taken its place
			want.add(f)
		}
	}
	want.add(misplaced...) // last, since restoring one writes over a damaged file at its canonical path
	for hash, entry := range earlier {
		path, nameErr := r.layout.Path(entry.CID)
		if nameErr != nil || want.byHash[hash] != nil {
			continue
		}
		switch _, err := r.backend.Stat(ctx, path); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, backend.ErrNotFound):
			want.add(Finding{Path: path, CID: entry.CID})
		case err != nil: // a block that cannot be looked for stays listed
			want.add(Finding{Kind: Unreadable, Path: path, CID: entry.CID, Detail: err.Error()})
		}
	}
	return want, nil
}

// restore uses a copy for all of a block's wanted files, if it matches its hash.
func (r *repair) restore(ctx context.Context, want *wanted, c cid.Cid, content io.Reader) error {
	files := want.take(c)
	if files == nil {
		return nil
	}
	use := func(value block.Value, fault error) error {
		defer value.Discard()
		if fault != nil {
			want.add(files...)
			return block.ReadFailure(fault)
		}
		return r.writeCopy(ctx, want, files, value)
	}
	if r.DryRun {
		return use(block.Value{}, block.Match(c, content))
	}
	return block.Receive(ctx, content, r.backend.Stage, false, func(value block.Value) error { return use(value, value.Match(c)) })
}

func (r *repair) writeCopy(ctx context.Context, want *wanted, files []Finding, value block.Value) error {
	// A staged value can be written only once, so a block's other names are copied from its first.
	first := ""
	write := func(path string) (err error) {
		if first != "" {
			return r.mover.Overwrite(ctx, r.backend, first, path, files[0].CID)
		}
		if err = value.WriteTo(ctx, r.backend, path); err == nil {
			first = path
		}
		return err
	}
	for _, f := range files {
		switch aside, err := r.replace(ctx, f, write); {
		case err == nil:
			r.report(Restored, f, aside)
		case f.Kind == Unreadable:
			want.add(f)
		default:
			return err
		}
	}
	return nil
}

// replace writes a block's canonical path, once the old file's bytes are safe in the quarantine.
func (r *repair) replace(ctx context.Context, f Finding, write func(path string) error) (aside string, err error) {
	canonical, err := r.prepareName(ctx, f.CID)
	switch {
	case err != nil:
	case canonical != f.Path:
		aside, err = r.mover.Quarantine(ctx, f.Path)
	case f.Kind == Unreadable, f.Kind == Corrupt && f.Detail != placeholderDetail:
		aside, err = r.mover.Preserve(ctx, f.Path)
	}
	if err != nil {
		return "", err
	}
	return aside, r.mover.MakeFile(ctx, canonical, func() error { return write(canonical) })
}
