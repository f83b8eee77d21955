package location

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/owner"
)

// Resolve is [Parse], and then a look into the store for the claim of a repo
// that its path or URL does not show.
func Resolve(ctx context.Context, text string) (Location, error) {
	l, err := Parse(text)
	if err != nil {
		return l, err
	}
	b, err := l.Backend(ctx, flatfs.Options{ReadOnly: true})
	if errors.Is(err, flatfs.ErrDatastoreDoesNotExist) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	defer func() { _ = b.Close() }()
	var claimant *kuborepo.Repo
	record, err := owner.Read(ctx, b)
	if err == nil {
		claimant, err = kuborepo.Claimant(record, b)
	}
	stale, _ := errors.AsType[*kuborepo.StaleClaimError](err)
	switch {
	case l.Repo == nil && (stale == nil || !stale.Copy):
		l.Repo, l.unknownRepo = claimant, err
	case claimant != nil && !kuborepo.SameStore(claimant.Root, l.Repo.Root):
		l.otherRepo = claimant
	}
	return l, nil
}

// RefuseRepo fails if text names a Kubo repo or its store. It comes before the store is
// opened to be collected or adopted. [kuborepo.Owner] cannot replace it, since a bucket
// or a directory on another disk leads back to its repo only once it is claimed.
func RefuseRepo(text string) error {
	l, err := Parse(text)
	return cmp.Or(err, l.Repo.Refusal())
}

// LockRepo keeps Kubo out while blocks are moved or deleted, since stock Kubo
// ignores the store's own locks. Outside a repo it does nothing. It fails if the
// store is claimed by a repo that cannot be found.
func (l Location) LockRepo() (io.Closer, error) {
	if l.unknownRepo != nil {
		return nil, l.unknownRepo
	}
	var held locks
	for _, repo := range []*kuborepo.Repo{l.Repo, l.otherRepo} {
		if repo == nil {
			continue
		}
		lock, err := repo.Lock()
		if err != nil {
			return nil, errors.Join(err, held.Close())
		}
		held = append(held, lock)
	}
	return held, nil
}

type locks []io.Closer

func (held locks) Close() (err error) {
	for _, lock := range held {
		err = errors.Join(err, lock.Close())
	}
	return err
}
