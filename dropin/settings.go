package flatfs

import (
	"time"

	"github.com/caslfs/flatfs/backend"
)

// SyncThreadsMax limits nothing here: concurrent writes share their flushes.
const SyncThreadsMax = 16

// A call waits out a shortage of file descriptors for as long as RetryAttempts
// pauses take, each RetryDelay longer than the last. Open reads both.
var (
	RetryDelay    = 200 * time.Millisecond
	RetryAttempts = 6
)

// Changing these has no effect. Disk usage is counted in full and in the
// background, so there is no sample to size and no wait to bound; and every
// process that shares a store must agree on the file's name.
var (
	DiskUsageFile         = backend.UsageFile
	DiskUsageFilesAverage = 2000
	DiskUsageCalcTimeout  = 5 * time.Minute
)

func descriptorWait() time.Duration {
	const (
		shortest = time.Nanosecond // zero would ask for the store's default
		longest  = 24 * time.Hour  // keeps "retry for ever" from overflowing
	)
	attempts := float64(max(RetryAttempts, 0))
	total := float64(RetryDelay) * attempts * (attempts + 1) / 2
	return time.Duration(min(max(total, float64(shortest)), float64(longest)))
}
