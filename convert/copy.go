package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// copyWorkers is how many copies share a flush.
const copyWorkers = 32

func (c *copier) copyAll(ctx context.Context) error {
	err := c.walk(ctx, "copy", max(copyWorkers, c.target.Traits().Workers()), func(ctx context.Context, f *file) error {
		switch err := c.copy(ctx, f); {
		case errors.Is(err, flatfs.ErrCollision):
			c.collisions.Add(1)
			c.note(f.path, "differs from the destination's block with the same hash, and is not copied")
		case errors.Is(err, flatfs.ErrMismatch):
			c.damaged.Add(1)
			c.note(f.path, "does not match its hash, and is not uploaded")
		case !errors.Is(err, backend.ErrNotFound): // which is a file deleted since it was listed
			return err
		}
		f.uncounted = true
		return nil
	})
	if n := c.damaged.Load(); err == nil && n > 0 { // without them, readers would see only part of the store
		return fmt.Errorf("%w: %d in %s; the rest are uploaded, so restore those with `casl repair --from`, or give them up with `casl repair --drop`, and run this again",
			flatfs.ErrCorrupt, n, c.source.Location(""))
	}
	return err
}

func (c *copier) copy(ctx context.Context, f *file) error {
	if err := c.checkCollision(ctx, f); err != nil {
		return err
	}
	if err := c.codecs.Record(ctx, f.codecs...); err != nil {
		return err
	}
	local := c.target.Traits().Local
	for _, name := range f.names {
		var err error
		if local == nil {
			err = c.upload(ctx, f, name)
		} else {
			err = c.mover.Add(ctx, c.source, f.path, name)
		}
		if errors.Is(err, backend.ErrExists) {
			err = c.replaceIfWorse(ctx, f, name)
		}
		// A hard link keeps its age, and the store that it joins may be collected.
		if err == nil && local != nil && !c.targetIsNew {
			err = local.Touch(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// upload hashes a block on its way, since a bucket may be served as it is. Like
// a put, it writes over an older object, which heals that and renews its age. A
// value that cannot be checked fails with [backend.ErrExists] instead.
func (c *copier) upload(ctx context.Context, f *file, name string) error {
	want, exists := f.cid, false
	if c.SkipVerify {
		want = cid.Undef
	}
	if !c.targetIsNew { // in a new one, asking would only double the requests
		theirs, err := c.target.Stat(ctx, name)
		switch exists = err == nil; {
		case errors.Is(err, backend.ErrNotFound):
		case err != nil:
			return err
		case f.cid.Defined() && theirs.ModTime.After(c.began): // this conversion has uploaded it
			return nil
		case errors.Is(block.Verify(want, strings.NewReader("")), flatfs.ErrUnverifiable):
			return backend.ErrExists
		}
	}
	err := c.mover.Overwrite(ctx, c.source, f.path, name, want)
	if exists && errors.Is(err, flatfs.ErrMismatch) { // the bucket's copy may be healthy
		_, err = block.MatchFile(ctx, c.target, name, want)
	}
	return err
}

// replaceIfWorse replaces a file of the target's that is damaged where the source's
// is not, or that holds an older value of a key that is no multihash.
func (c *copier) replaceIfWorse(ctx context.Context, f *file, name string) error {
	if f.cid.Defined() {
		if _, err := block.MatchFile(ctx, c.target, name, f.cid); !errors.Is(err, flatfs.ErrMismatch) {
			return block.ReadFailure(err)
		}
		if _, err := block.MatchFile(ctx, c.source, f.path, f.cid); err != nil {
			return block.ReadFailure(err)
		}
		if _, err := c.mover.Preserve(ctx, name); err != nil {
			return err
		}
	}
	return c.mover.Overwrite(ctx, c.source, f.path, name, f.cid)
}

// checkCollision fails with [flatfs.ErrCollision] if the target has the block with
// other bytes, and its hash is too weak to show that either file is damaged.
func (c *copier) checkCollision(ctx context.Context, f *file) error {
	if c.targetIsNew || c.SkipVerify || !f.cid.Defined() || !block.MayCollide(f.cid.Hash()) {
		return nil
	}
	all := file{names: slices.Clone(f.names)}
	if c.To.Format == flatfs.CASL {
		codecs, err := c.codecs.Load(ctx)
		if err != nil {
			return err
		}
		for _, codec := range codecs {
			all.addName(c.To.Path(cid.NewCidV1(codec, f.cid.Hash())))
		}
	}
	for _, name := range all.names {
		if same, err := maintenance.SameBytes(ctx, c.target, name, c.source, f.path); errors.Is(err, backend.ErrNotFound) {
			continue
		} else if err != nil || same {
			return err
		}
		_, ourFault := block.MatchFile(ctx, c.source, f.path, f.cid)
		_, theirFault := block.MatchFile(ctx, c.target, name, f.cid)
		if err := errors.Join(block.ReadFailure(ourFault), block.ReadFailure(theirFault)); err != nil {
			return err
		}
		if !errors.Is(errors.Join(ourFault, theirFault), flatfs.ErrMismatch) {
			return flatfs.ErrCollision
		}
	}
	return nil
}
