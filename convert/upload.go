package convert

import (
	"context"
	"errors"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
)

// upload hashes a block on its way, since a bucket may be served as it is. Like
// a put, it writes over an older object, which heals that and renews its age. A
// value that cannot be checked fails with [backend.ErrExists] instead.
func (j *job) upload(ctx context.Context, f file, name string) error {
	c, exists := f.cid, false
	if j.SkipVerify {
		c = cid.Undef
	}
	if !j.targetIsNew { // in a new one, asking would only double the requests
		theirs, err := j.target.Stat(ctx, name)
		switch exists = err == nil; {
		case errors.Is(err, backend.ErrNotFound):
		case err != nil:
			return err
		case f.cid.Defined() && theirs.ModTime.After(j.began): // this conversion has uploaded it
			return nil
		case !verifiable(c):
			return backend.ErrExists
		}
	}
	err := blockcheck.Copy(ctx, j.source, f.path, j.target, name, c)
	if exists && errors.Is(err, flatfs.ErrMismatch) { // the bucket's copy may be healthy
		_, err = blockcheck.MatchFile(ctx, j.target, name, c)
	}
	return err
}

func verifiable(c cid.Cid) bool {
	return !errors.Is(flatfs.Verify(c, strings.NewReader("")), flatfs.ErrUnverifiable)
}
