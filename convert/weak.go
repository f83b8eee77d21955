package convert

import (
	"context"
	"errors"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
)

// checkCollision fails with [flatfs.ErrCollision] if the target has the block with
// other bytes, and its hash is too weak to show that either file is damaged.
func (j *job) checkCollision(ctx context.Context, f file) error {
	if j.targetIsNew || j.SkipVerify || !f.cid.Defined() {
		return nil
	}
	if !blockcheck.MayCollide(f.cid.Hash()) {
		return nil
	}
	names := f.names
	if j.To.Format == flatfs.CASL {
		codecs, err := j.codecs.Load(ctx)
		if err != nil {
			return err
		}
		for _, codec := range codecs {
			if name, err := j.To.Path(cid.NewCidV1(codec, f.cid.Hash())); err == nil && !slices.Contains(names, name) {
				names = append(slices.Clip(names), name)
			}
		}
	}
	for _, name := range names {
		theirs, err := blockcheck.FingerprintOfFile(ctx, j.target, name)
		if errors.Is(err, backend.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		ours, err := blockcheck.FingerprintOfFile(ctx, j.source, f.path)
		if err != nil || ours == theirs {
			return err
		}
		_, ourFault := blockcheck.MatchFile(ctx, j.source, f.path, f.cid)
		_, theirFault := blockcheck.MatchFile(ctx, j.target, name, f.cid)
		if err := errors.Join(blockcheck.ReadFailure(ourFault), blockcheck.ReadFailure(theirFault)); err != nil {
			return err
		}
		if !errors.Is(errors.Join(ourFault, theirFault), flatfs.ErrMismatch) {
			return flatfs.ErrCollision
		}
	}
	return nil
}
