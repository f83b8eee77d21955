package maintenance

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Recover makes the back end hide what a power cut left unfinished, as opening
// a store does. Only a file that is at home in one of the layouts can be that:
// any other is not ours to delete, however it is named. From then on, a shard of
// the layouts that is away is [backend.ErrUnreachable].
func Recover(b backend.Backend, layouts ...flatfs.Layout) error {
	local := b.Traits().Local
	if local == nil {
		return nil
	}
	isShard := func(name string) bool {
		return slices.ContainsFunc(layouts, func(l flatfs.Layout) bool { return l.IsShard(name) })
	}
	return local.StartRecovery(backend.Names{IsShard: isShard, Verify: func(path string, r io.Reader) (whole bool, err error) {
		for _, layout := range layouts {
			if c, err := layout.CID(path); err == nil {
				err = flatfs.Verify(c, r)
				return !errors.Is(err, flatfs.ErrMismatch), UnlessVerdict(err)
			}
		}
		return true, nil
	}})
}

// WaitRecovery waits for what [Recover] began, and counts the usage again. Files must
// not be moved before it.
func WaitRecovery(ctx context.Context, b backend.Backend) error {
	if recoverer := b.Traits().Local; recoverer != nil {
		return recoverer.WaitRecovery(ctx)
	}
	return nil
}
