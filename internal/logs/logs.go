// Package logs holds the logger of the store and its back ends.
package logs

import (
	"context"
	"log/slog"
	"sync/atomic"
)

var chosen atomic.Pointer[slog.Logger]

// Fallback gives the logger of a program that has chosen none. A library should be
// quiet, so it passes only errors to [slog.Default]. Only an init function may replace it.
var Fallback = func() *slog.Logger { return slog.New(errorsOnly{slog.Default().Handler()}) }

// Set chooses the logger. nil means that of [Fallback].
func Set(logger *slog.Logger) { chosen.Store(logger) }

// Get returns the logger.
func Get() *slog.Logger {
	if logger := chosen.Load(); logger != nil {
		return logger
	}
	return Fallback()
}

type errorsOnly struct{ slog.Handler }

func (h errorsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && h.Handler.Enabled(ctx, level)
}

func (h errorsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorsOnly{h.Handler.WithAttrs(attrs)}
}

func (h errorsOnly) WithGroup(name string) slog.Handler { return errorsOnly{h.Handler.WithGroup(name)} }
