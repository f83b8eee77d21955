package fsck

import (
	"context"
	"errors"
	"maps"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/lost"
)

// LostFile lists the blocks that could not be restored. Each line starts with a
// CID. A later repair restores them too, if it is given a copy.
const LostFile = lost.File

// readLost replaces a damaged list by what can be read of it.
func (r *repair) readLost(ctx context.Context) (lost.List, error) {
	list, damage := lost.Read(ctx, r.backend)
	if !errors.Is(damage, lost.ErrDamaged) {
		return list, damage
	}
	aside, err := r.mover.Preserve(ctx, LostFile)
	if err == nil {
		err = r.writeLost(ctx, list)
	}
	if err == nil {
		r.report(SetAside, Finding{Kind: Stray, Path: LostFile, Detail: damage.Error()}, aside)
	}
	return list, err
}

func (r *repair) writeLost(ctx context.Context, list lost.List) error {
	return r.mover.MakeFile(ctx, LostFile, func() error { return list.Write(ctx, r.backend) })
}

// recordLosses lists the files that could not be restored, and only then takes
// them out, so that none goes unrecorded.
func (r *repair) recordLosses(ctx context.Context, files []Finding, earlier lost.List) error {
	list := r.newLostList(ctx, files, earlier)
	inner, err := r.findInnerNodes(ctx, files, list)
	if err != nil {
		return err
	}
	if !maps.Equal(list, earlier) {
		if err := r.writeLost(ctx, list); err != nil {
			return err
		}
	}
	return r.each(ctx, "quarantine", files, func(ctx context.Context, f Finding) (err error) {
		action, aside := Quarantined, ""
		switch {
		case f.Kind == Unreadable: // most likely a matter of permissions, and no fault of the block's
			action = Left
		case inner[hashOf(f.CID)] && r.mayHavePlaceholder(ctx, f):
			action = Held
			aside, err = r.replace(ctx, f, func(path string) error { return placeholder.WriteTo(ctx, r.backend, path) })
		case f.Kind == "":
			return nil
		default:
			aside, err = r.mover.Quarantine(ctx, f.Path)
		}
		if err == nil {
			r.report(action, f, aside)
		}
		return err
	})
}

// mayHavePlaceholder says that no other file has the block's canonical path.
func (r *repair) mayHavePlaceholder(ctx context.Context, f Finding) bool {
	canonical, err := r.layout.Path(f.CID)
	if err == nil && canonical != f.Path {
		_, err = r.backend.Stat(ctx, canonical)
		return errors.Is(err, backend.ErrNotFound)
	}
	return err == nil
}

// newLostList leaves out a file that cannot be read, which is not lost, unless it was listed before.
func (r *repair) newLostList(ctx context.Context, files []Finding, earlier lost.List) lost.List {
	list := lost.List{}
	for _, f := range files {
		entry, listed := earlier.Get(f.CID)
		switch {
		case f.Kind == Unreadable && !listed:
			continue
		case f.Kind == Corrupt || f.Kind == Empty:
			entry = lost.Block{CID: f.CID, LeafSize: lost.LeafSize(ctx, r.backend, f.Path)}
		}
		if r.Drop && f.Kind != Unreadable && !entry.Dropped {
			if entry.Dropped = true; f.Kind == "" {
				r.report(Dropped, f, "")
			}
		}
		list.Set(entry)
	}
	return list
}
