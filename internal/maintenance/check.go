package maintenance

import (
	"context"
	"errors"
	"io"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// Check hashes a file, and fails as [Match] or the back end does.
func Check(ctx context.Context, b backend.Backend, path string, c cid.Cid) (size int64, err error) {
	file, err := b.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return file.Size(), Match(c, ctxio.Reader(ctx, file))
}

// Match is [flatfs.Verify] for moving and restoring blocks. Like a put, it takes a
// match with a short digest, which is all the proof that such a block can have.
func Match(c cid.Cid, r io.Reader) error {
	if err := flatfs.Verify(c, r); !errors.Is(err, flatfs.ErrWeakHash) {
		return err
	}
	return nil
}

// UnlessVerdict keeps, of the errors of a hash check, only those of reading.
func UnlessVerdict(err error) error {
	if errors.Is(err, flatfs.ErrMismatch) || errors.Is(err, flatfs.ErrUnverifiable) {
		return nil
	}
	return err
}
