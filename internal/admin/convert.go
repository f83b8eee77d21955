package admin

import (
	"context"
	"errors"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/location"
)

// Convert is [convert.InPlace] if the two locations are one store, and otherwise [convert.Into].
func Convert(ctx context.Context, source, target location.Location, opts convert.Options) (result convert.Result, err error) {
	opts.Fallback = declaredLayout(source)
	inPlace := source.Same(target)
	run := func(from backend.Backend) error {
		return WithBackend(ctx, target, flatfs.Options{Exclusive: true, Create: !inPlace}, func(b backend.Backend) error {
			_, noPlan := convert.Unfinished(ctx, b)
			if opts.Commit, err = commitStep(target.Repo, opts.To, noPlan == nil); err == nil && inPlace {
				result, err = convert.InPlace(ctx, b, opts)
			} else if err == nil {
				result, err = convert.Into(ctx, from, b, opts)
			}
			return err
		})
	}
	if inPlace {
		err = run(nil)
	} else {
		err = withSource(ctx, source, run)
	}
	return result, err
}

// Undo is [convert.Undo].
func Undo(ctx context.Context, place location.Location, opts convert.Options) (result convert.Result, err error) {
	err = WithBackend(ctx, place, flatfs.Options{Exclusive: true}, func(b backend.Backend) error {
		pending, err := convert.Unfinished(ctx, b)
		if err == nil {
			opts.Commit, err = commitStep(place.Repo, pending.Back, true)
		}
		if err == nil {
			result, err = convert.Undo(ctx, b, opts)
		}
		return err
	})
	return result, err
}

// Unfinished is [convert.Unfinished].
func Unfinished(ctx context.Context, place location.Location) (pending convert.Pending, err error) {
	err = WithBackend(ctx, place, readOnly, func(b backend.Backend) error {
		pending, err = convert.Unfinished(ctx, b)
		return err
	})
	return pending, err
}

// commitStep returns the step that tells a Kubo repo of its store's layout, or nil if
// there is none. It fails now if that step would, and not after hours of renaming.
func commitStep(repo *kuborepo.Repo, l flatfs.Layout, unfinished bool) (func() error, error) {
	if repo == nil || l.Format == flatfs.Helia || l.Format == flatfs.Flat {
		return nil, nil
	}
	// An undo on a full disk has freed some space by then.
	if _, err := repo.Relayout(l); err != nil && (!unfinished || !backend.NoSpace(err)) {
		return nil, err
	}
	return func() error { return declare(repo, l) }, nil
}

// withSource keeps Kubo from adding blocks that a copy would miss. A repo that
// cannot be locked at all, such as one on read-only media, is read as it is.
func withSource(ctx context.Context, source location.Location, use func(backend.Backend) error) error {
	lock, err := source.LockRepo()
	if errors.Is(err, kuborepo.ErrRunning) {
		return err
	} else if err == nil {
		defer func() { _ = lock.Close() }()
	}
	return WithBackend(ctx, source, readOnly, use)
}
