package kuborepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/owner"
)

// ErrOwnedByKubo reports a store in which only Kubo knows what is garbage.
var ErrOwnedByKubo = errors.New("the store belongs to a Kubo repo, whose pins cannot be seen from here; use `ipfs repo gc`")

// Refusal is the error for an attempt to collect or adopt the repo's store. It is nil for no repo.
func (r *Repo) Refusal() error {
	if r == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.Root, ErrOwnedByKubo)
}

// StaleClaimError reports a claim whose repo is not on this machine, or uses
// another store here. It matches [ErrOwnedByKubo], as the repo may be elsewhere.
type StaleClaimError struct {
	Store, Repo string
	// Copy says that the store is a directory, and the repo is here with a store of its own.
	Copy bool
}

func (e *StaleClaimError) Error() string {
	return fmt.Sprintf("%s is claimed by the Kubo repo %s, but no repo at that path on this machine uses it.\n"+
		"If the repo was moved, or is in a container or on another machine, name it with --store where it is.\n"+
		"If no Kubo node uses this store any more, or it is a copy, run: casl --store %s init --adopt --release-claim %s",
		e.Store, e.Repo, display.ShellWord(e.Store), display.ShellWord(e.Repo))
}

func (e *StaleClaimError) Unwrap() error { return ErrOwnedByKubo }

// Owner returns [owner.Casl] or [owner.Unknown] for a store that no Kubo repo is
// known to use, by its place or by a claim. For any other it fails, with
// [ErrOwnedByKubo] unless it could not tell.
func Owner(ctx context.Context, b backend.Backend) (owner.Kind, error) {
	if local := b.Traits().Local; local != nil {
		if repo, err := Find(local.Dir()); repo != nil || err != nil {
			return owner.Unknown, errors.Join(err, repo.Refusal())
		}
	}
	record, err := owner.Read(ctx, b)
	if err != nil || record.Kind != owner.Kubo {
		return record.Kind, err
	}
	repo, err := Claimant(record, b)
	return owner.Unknown, errors.Join(err, repo.Refusal())
}

// Claimant returns the repo that a record names, or nil if the record is no
// claim. A copy of a store carries the claim along, so the repo must also name
// the store; otherwise the error is a [*StaleClaimError].
func Claimant(record owner.Record, b backend.Backend) (*Repo, error) {
	if record.Kind != owner.Kubo {
		return nil, nil
	}
	store, local := b.Location(""), b.Traits().Local
	isStore := func(place string) bool {
		if local != nil {
			return SameStore(place, local.Dir())
		}
		return InBucket(place) && InBucket(store) && SameStore(place, store)
	}
	repo, err := read(record.Repo)
	if repo == nil && isDamagedRepo(record.Repo) && local != nil && isStore(filepath.Join(record.Repo, usualBlocks)) {
		return &Repo{Root: record.Repo, Blocks: local.Dir()}, nil
	}
	switch {
	case err != nil && !errors.Is(err, errOtherDatastore):
		return nil, fmt.Errorf("%s is claimed by the Kubo repo %s, which cannot be read: %w", store, record.Repo, err)
	case repo == nil:
		return nil, &StaleClaimError{Store: store, Repo: record.Repo}
	case isStore(repo.Blocks):
		return repo, nil
	}
	_, err = os.Stat(repo.Blocks)
	return nil, &StaleClaimError{Store: store, Repo: record.Repo, Copy: err == nil && local != nil}
}
