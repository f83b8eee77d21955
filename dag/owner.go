package dag

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/owner"
)

var (
	// ErrKuboRepo reports a store that is in a Kubo repo, or that one has claimed.
	ErrKuboRepo = kuborepo.ErrOwnedByKubo
	// ErrNotAdopted reports a store that another program or an earlier release made. See [Adopt].
	ErrNotAdopted = errors.New("the store is not known to be casl's own, so a Kubo node or another program may need its blocks")
)

// Adopt makes a store casl's own, so that [Collect] may delete from it. The
// caller vouches that no Kubo node or other program keeps blocks there. It fails
// with [ErrKuboRepo] where one is known to.
func Adopt(ctx context.Context, store *flatfs.Store) error {
	b := store.Backend()
	if kind, err := kuborepo.Owner(ctx, b); err != nil || kind == owner.Casl {
		return err
	}
	if err := owner.ClaimForCasl(ctx, b); err != nil {
		return err
	}
	return checkOwner(ctx, b, true) // a node may have claimed it first
}

// ReleaseClaim removes the claim of a Kubo repo that no longer uses the store,
// which can then be adopted. repoPath must be the path in the claim. It fails
// with [ErrKuboRepo] if a repo on this machine does use the store, but cannot
// see one on another. It takes a back end, since the store need not open.
func ReleaseClaim(ctx context.Context, b backend.Backend, repoPath string) error {
	_, err := kuborepo.Owner(ctx, b)
	stale, ok := errors.AsType[*kuborepo.StaleClaimError](err)
	if !ok {
		return err
	}
	if filepath.Clean(repoPath) != filepath.Clean(stale.Repo) {
		return fmt.Errorf("the claim is not that of %s: %w", repoPath, err)
	}
	return owner.Forget(ctx, b)
}

// checkOwner fails for a store that Kubo uses and, before deleting, for any that is not casl's own.
func checkOwner(ctx context.Context, b backend.Backend, deleting bool) error {
	kind, err := kuborepo.Owner(ctx, b)
	if err != nil || kind == owner.Casl || !deleting {
		return err
	}
	return fmt.Errorf("%s: %w.\nIf none does, not through a link or from another machine either, run: casl --store %s init --adopt",
		b.Location(""), ErrNotAdopted, display.ShellWord(b.Location("")))
}
