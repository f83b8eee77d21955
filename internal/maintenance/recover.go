package maintenance

import (
	"context"

	"github.com/caslfs/flatfs/backend"
)

// WaitRecovery waits for what layout.StartRecovery began, and counts the usage again. Files must
// not be moved before it.
func WaitRecovery(ctx context.Context, b backend.Backend) error {
	if recoverer := b.Traits().Local; recoverer != nil {
		return recoverer.WaitRecovery(ctx)
	}
	return nil
}
