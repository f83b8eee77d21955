//go:build !linux

package sys

// Open returns the fastest FS that this system has.
func Open(root string) (FS, error) { return OpenPortable(root) }

// UnwrittenBytes is known only on Linux.
func UnwrittenBytes() (total int64, known bool) { return 0, false }

func dropCache(int) {}
