package fsck

import (
	"bytes"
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
	"github.com/caslfs/flatfs/internal/upkeep"
)

// LostFile lists the blocks that repairs could not restore, one CID a line. A
// later repair restores them too, if it is given a copy.
const LostFile = QuarantineFolder + "/LOST"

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
	listed, err := r.backend.Read(ctx, LostFile, backend.MaxRead)
	if err != nil && !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	lost, err := r.collect(ctx, damaged, string(listed))
	if err != nil {
		return err
	}
	sources := append([]Source{wellKnown, r.otherNames}, r.From...)
	for _, source := range sources {
		if len(lost.byHash) == 0 {
			break
		}
		progress := r.start("restore", 0)
		err := source(ctx, lost.cids(), func(c cid.Cid, size int64, content io.Reader) error {
			progress.Add(1)
			return r.restore(ctx, lost, c, size, content)
		})
		if err != nil {
			return err
		}
	}
	rest := lost.all()
	if err := r.listLost(ctx, listed, rest); err != nil {
		return err
	}
	return r.giveUp(ctx, rest)
}

// collect leaves out the files that a block's move home has made good.
func (r *repair) collect(ctx context.Context, damaged []Finding, listed string) (*losses, error) {
	lost := &losses{byHash: map[string][]Finding{}}
	for _, f := range damaged {
		if !f.CID.Defined() {
			r.did(Left, f, "")
		} else if !r.arrived[f.Path] {
			lost.add(f)
		}
	}
	for line := range strings.Lines(listed) {
		c, parseErr := flatfs.ParseCID(line)
		home, nameErr := r.layout.Path(c)
		if parseErr != nil || nameErr != nil || slices.ContainsFunc(lost.byHash[hashOf(c)], func(f Finding) bool { return f.Path == home }) {
			continue
		}
		if _, err := r.backend.Stat(ctx, home); errors.Is(err, backend.ErrNotFound) {
			lost.add(Finding{Path: home, CID: c})
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// otherNames offers a CASL block's healthy name for its damaged one.
func (r *repair) otherNames(ctx context.Context, wanted []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
	if r.layout.Format != flatfs.CASL {
		return nil
	}
	// The wrapper hides the optional interfaces, so that recovery is not started twice.
	store, err := flatfs.NewStore(ctx, borrowed{r.backend}, flatfs.Options{ReadOnly: true})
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

func (r *repair) restore(ctx context.Context, lost *losses, c cid.Cid, size int64, content io.Reader) error {
	files := lost.take(c)
	if files == nil {
		return nil
	}
	value, err := r.receive(ctx, c, size, content)
	defer value.Discard()
	if errors.Is(err, flatfs.ErrMismatch) || errors.Is(err, flatfs.ErrUnverifiable) {
		lost.add(files...)
		return nil
	} else if err != nil {
		return err
	}
	for _, f := range files {
		aside, err := r.replace(ctx, f, value)
		if err != nil && f.Kind == Unreadable {
			lost.add(f)
			continue
		} else if err != nil {
			return err
		}
		r.did(Restored, f, aside)
	}
	return nil
}

// receive takes a copy in, and checks it.
func (r *repair) receive(ctx context.Context, c cid.Cid, size int64, content io.Reader) (value upkeep.Value, err error) {
	if r.DryRun {
		return value, flatfs.Verify(c, content)
	}
	if value, err = upkeep.Receive(ctx, r.backend, content, size); err != nil {
		return upkeep.Value{}, err
	}
	return value, value.Verify(c)
}

// replace writes over a block's file, once its old bytes are safe in the quarantine.
func (r *repair) replace(ctx context.Context, f Finding, value upkeep.Value) (aside string, err error) {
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
	return aside, r.shelf.Unblocked(ctx, home, func() error { return value.WriteTo(ctx, r.backend, home) })
}

// listLost comes before the files go, so that none goes unrecorded.
func (r *repair) listLost(ctx context.Context, old []byte, lost []Finding) error {
	var list []byte
	for _, f := range lost {
		if f.Kind != Unreadable {
			list = append(append(list, f.CID.String()...), '\n')
		}
	}
	switch {
	case r.DryRun || bytes.Equal(list, old):
		return nil
	case len(list) == 0:
		return r.backend.Remove(ctx, []string{LostFile}, backend.Now)
	}
	return upkeep.Value{Data: list}.WriteTo(ctx, r.backend, LostFile)
}

func (r *repair) giveUp(ctx context.Context, lost []Finding) error {
	// Earlier losses count too: a parent may be back, and lead GC to one.
	inner, err := r.innerNodes(ctx, lost)
	if err != nil {
		return err
	}
	return r.each(ctx, "quarantine", lost, func(ctx context.Context, f Finding) (err error) {
		action, aside := Quarantined, ""
		home, _ := r.layout.Path(f.CID)
		switch {
		case f.Kind == Unreadable: // most likely a matter of permissions, and no fault of the block's
			action = Left
		case inner[hashOf(f.CID)] && home == f.Path:
			action = Held
			aside, err = r.replace(ctx, f, upkeep.Value{Data: []byte(placeholder)})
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
