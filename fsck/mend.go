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

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/lost"
)

// LostFile lists the blocks that could not be restored. Each line starts with a
// CID. A later repair restores them too, if it is given a copy.
const LostFile = lost.File

// Dropped is a block, lost earlier, that [RepairOptions.Drop] has given up.
const Dropped Action = "dropped"

// losses is the damaged or lost files that have yet to be restored, by multihash.
// A loss with no Kind is one from LostFile, and has no file.
type losses struct {
	mu     sync.Mutex
	byHash map[string][]Finding
}

func hashOf(c cid.Cid) string { return string(c.Hash()) }

func (l *losses) add(files ...Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range files {
		l.byHash[hashOf(f.CID)] = append(l.byHash[hashOf(f.CID)], f)
	}
}

func (l *losses) take(c cid.Cid) []Finding {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.byHash, hashOf(c))
	return l.byHash[hashOf(c)]
}

func (l *losses) all() []Finding {
	all := slices.Concat(slices.Collect(maps.Values(l.byHash))...)
	slices.SortFunc(all, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return all
}

func (l *losses) cids() (cids []cid.Cid) {
	for _, files := range l.byHash {
		cids = append(cids, files[0].CID)
	}
	return cids
}

// mend restores the damaged files that it can, and takes the others out.
func (r *repair) mend(ctx context.Context, damaged []Finding) error {
	earlier, err := r.readLost(ctx)
	if err != nil {
		return err
	}
	pending, err := r.collect(ctx, damaged, earlier)
	if err != nil {
		return err
	}
	sources := append([]Source{wellKnown, r.otherNames}, r.From...)
	for _, source := range sources {
		if len(pending.byHash) == 0 {
			break
		}
		progress := r.start("restore", 0)
		err := source(ctx, pending.cids(), func(c cid.Cid, size int64, content io.Reader) error {
			progress.Add(1)
			return r.restore(ctx, pending, c, size, content)
		})
		if err != nil {
			return err
		}
	}
	rest := pending.all()
	list := r.listOf(ctx, rest, earlier)
	// Earlier losses count too: a parent may be back, and lead GC to one.
	inner, err := r.innerNodes(ctx, rest, list)
	if err != nil {
		return err
	}
	if !r.DryRun && !maps.Equal(list, earlier) { // before the files go, so that none goes unrecorded
		if err := list.Write(ctx, r.backend); err != nil {
			return err
		}
	}
	return r.giveUp(ctx, rest, inner)
}

// readLost replaces a damaged list by what can be read of it.
func (r *repair) readLost(ctx context.Context) (lost.List, error) {
	list, damage := lost.Read(ctx, r.backend)
	if !errors.Is(damage, lost.ErrDamaged) {
		return list, damage
	}
	aside, err := QuarantineFolder, error(nil)
	if !r.DryRun {
		if aside, err = r.shelf.Preserve(ctx, LostFile); err == nil {
			err = list.Write(ctx, r.backend)
		}
	}
	if err == nil {
		r.did(SetAside, Finding{Kind: Stray, Path: LostFile, Detail: damage.Error()}, aside)
	}
	return list, err
}

// collect leaves out the files that a block's move home has made good.
func (r *repair) collect(ctx context.Context, damaged []Finding, earlier lost.List) (*losses, error) {
	pending := &losses{byHash: map[string][]Finding{}}
	for _, f := range damaged {
		if !f.CID.Defined() {
			r.did(Left, f, "")
		} else if !r.arrived[f.Path] {
			pending.add(f)
		}
	}
	for hash, block := range earlier {
		home, nameErr := r.layout.Path(block.CID)
		if nameErr != nil || pending.byHash[hash] != nil {
			continue
		}
		// A block that cannot be looked for, as in a shard that is away, stays listed.
		if _, err := r.backend.Stat(ctx, home); errors.Is(err, backend.ErrNotFound) {
			pending.add(Finding{Path: home, CID: block.CID})
		} else if err != nil {
			pending.add(Finding{Kind: Unreadable, Path: home, CID: block.CID, Detail: err.Error()})
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return pending, nil
}

// otherNames offers a CASL block's healthy name for its damaged one.
func (r *repair) otherNames(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
	if r.layout.Format != flatfs.CASL {
		return nil
	}
	store, err := open(ctx, r.backend)
	if err != nil {
		return ctx.Err() // a dry run has not rebuilt the marker
	}
	defer func() { _ = store.Close() }()
	for _, c := range wanted {
		if blob, err := store.Open(ctx, c); err == nil {
			if err := errors.Join(offer(c, blob.Size(), blob), blob.Close()); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// borrowed is a back end that a store may read, and does not own.
type borrowed struct{ backend.Backend }

func (borrowed) Close() error { return nil }

func (r *repair) restore(ctx context.Context, pending *losses, c cid.Cid, _ int64, content io.Reader) error {
	files := pending.take(c)
	if files == nil {
		return nil
	}
	if r.DryRun {
		return r.restoreFiles(ctx, pending, files, blockcheck.Value{}, blockcheck.Match(c, content))
	}
	return blockcheck.Receive(ctx, content, r.backend.Stage, false, func(value blockcheck.Value) error {
		defer value.Discard()
		return r.restoreFiles(ctx, pending, files, value, value.Match(c))
	})
}

// restoreFiles takes a copy of a block, and the result of checking it.
func (r *repair) restoreFiles(ctx context.Context, pending *losses, files []Finding, value blockcheck.Value, err error) error {
	if errors.Is(err, flatfs.ErrMismatch) || errors.Is(err, flatfs.ErrUnverifiable) {
		pending.add(files...)
		return nil
	} else if err != nil {
		return err
	}
	// A staged value can be written only once, so a block's other names are copied from its first.
	first := ""
	write := func(home string) (err error) {
		if first != "" {
			return blockcheck.Copy(ctx, r.backend, first, r.backend, home, files[0].CID)
		}
		if err = value.WriteTo(ctx, r.backend, home); err == nil {
			first = home
		}
		return err
	}
	for _, f := range files {
		aside, err := r.replace(ctx, f, write)
		if err != nil && f.Kind == Unreadable {
			pending.add(f)
			continue
		} else if err != nil {
			return err
		}
		r.did(Restored, f, aside)
	}
	return nil
}

// replace writes over a block's file, once its old bytes are safe in the quarantine.
func (r *repair) replace(ctx context.Context, f Finding, write func(home string) error) (aside string, err error) {
	home, err := r.layout.Path(f.CID)
	if err != nil || r.DryRun {
		return "", err
	}
	switch {
	case home != f.Path:
		aside, err = r.shelf.Quarantine(ctx, f.Path)
	case f.Kind == Unreadable, f.Kind == Corrupt && f.Detail != placeholderDetail:
		aside, err = r.shelf.Preserve(ctx, f.Path)
	}
	if err != nil {
		return "", err
	}
	return aside, r.shelf.Unblocked(ctx, home, func() error { return write(home) })
}

// listOf is the new list of lost blocks. A file that cannot be read is not lost.
func (r *repair) listOf(ctx context.Context, files []Finding, earlier lost.List) lost.List {
	list := lost.List{}
	for _, f := range files {
		block, listed := earlier.Get(f.CID)
		switch {
		case f.Kind == Unreadable && !listed:
			continue
		case f.Kind == Corrupt || f.Kind == Empty:
			block = lost.Block{CID: f.CID, LeafSize: lost.LeafSize(ctx, r.backend, f.Path)}
		}
		if r.Drop && f.Kind != Unreadable && !block.Dropped {
			if block.Dropped = true; f.Kind == "" {
				r.did(Dropped, f, "")
			}
		}
		list.Set(block)
	}
	return list
}

func (r *repair) giveUp(ctx context.Context, files []Finding, inner map[string]bool) error {
	writePlaceholder := func(home string) error {
		return blockcheck.Value{Data: []byte(lost.Placeholder)}.WriteTo(ctx, r.backend, home)
	}
	return r.each(ctx, "quarantine", files, func(ctx context.Context, f Finding) (err error) {
		action, aside := Quarantined, ""
		home, _ := r.layout.Path(f.CID)
		switch {
		case f.Kind == Unreadable: // most likely a matter of permissions, and no fault of the block's
			action = Left
		case inner[hashOf(f.CID)] && home == f.Path:
			action = Held
			aside, err = r.replace(ctx, f, writePlaceholder)
		case f.Kind == "":
			return nil
		default:
			aside, err = r.quarantine(ctx, f.Path)
		}
		if err == nil {
			r.did(action, f, aside)
		}
		return err
	})
}
