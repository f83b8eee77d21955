package upkeep

import (
	"context"
	"errors"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// Check hashes a file, and fails as [flatfs.Verify] or the back end does.
func Check(ctx context.Context, b backend.Backend, path string, c cid.Cid) (size int64, err error) {
	file, err := b.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return file.Size(), flatfs.Verify(c, ctxio.Reader(ctx, file))
}

// UnlessVerdict keeps, of the errors of a hash check, only those of reading.
func UnlessVerdict(err error) error {
	if errors.Is(err, flatfs.ErrMismatch) || errors.Is(err, flatfs.ErrUnverifiable) {
		return nil
	}
	return err
}
