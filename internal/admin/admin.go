// Package admin runs packages fsck and convert on a store's location. Those know
// only back ends; this adds what a Kubo repo needs: its lock, and a config that
// declares the layout that the store has.
package admin

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/location"
)

var readOnly = flatfs.Options{ReadOnly: true}

// WithBackend runs use on a store's files, whatever state they are in. With
// opts.Exclusive, Kubo is kept out too.
func WithBackend(ctx context.Context, place location.Location, opts flatfs.Options, use func(backend.Backend) error) error {
	var lockErr error
	if opts.Exclusive {
		var lock io.Closer
		if lock, lockErr = place.LockRepo(); lockErr == nil {
			defer func() { _ = lock.Close() }()
		} else if !backend.NoSpace(lockErr) {
			return lockErr
		}
	}
	b, err := place.Backend(ctx, opts)
	if err != nil {
		return err
	}
	if lockErr != nil {
		// No one holds a lock file that cannot be made, and no Kubo opens a store in mid-conversion.
		if _, err := b.Stat(ctx, layout.ConvertingFile); err != nil {
			return errors.Join(lockErr, b.Close())
		}
	}
	err = use(b)
	return cmp.Or(err, b.Close())
}

// declaredLayout is what a Kubo repo says of its store, or zero.
func declaredLayout(place location.Location) flatfs.Layout {
	if place.Repo == nil {
		return flatfs.Layout{}
	}
	return place.Repo.Layout
}

// declare writes a layout to a Kubo repo's config and datastore_spec.
func declare(repo *kuborepo.Repo, l flatfs.Layout) error {
	write, err := repo.Relayout(l)
	if err != nil {
		return err
	}
	return write()
}
