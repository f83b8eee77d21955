// Package logs holds the logger of the store and its back ends.
package logs

import (
	"log/slog"
	"sync/atomic"
)

var chosen atomic.Pointer[slog.Logger]

// Set chooses the logger. nil means [slog.Default].
func Set(logger *slog.Logger) { chosen.Store(logger) }

// Get returns the logger.
func Get() *slog.Logger {
	if logger := chosen.Load(); logger != nil {
		return logger
	}
	return slog.Default()
}
