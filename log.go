package flatfs

import (
	"log/slog"

	"github.com/caslfs/flatfs/internal/logs"
)

// SetLogger chooses where all stores log the failures of their background work.
// By default, and after SetLogger(nil), errors go to [slog.Default] and the rest is
// dropped; under Kubo or the drop-in, all go to go-log's subsystem "flatfs".
func SetLogger(logger *slog.Logger) { logs.Set(logger) }
