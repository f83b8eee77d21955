// Package golog sends the store's logs to go-log's subsystem "flatfs", where those
// of go-ds-flatfs go. Importing it is enough; go-log then sets their level and format.
package golog

import (
	"context"
	"log/slog"

	logging "github.com/ipfs/go-log/v2"

	"github.com/caslfs/flatfs/internal/logs"
)

const subsystem = "flatfs"

func init() {
	logging.Logger(subsystem) // `ipfs log ls` lists only the subsystems that are made this way
	logger := slog.New(errorText{logging.SlogHandler()}).With("logger", subsystem)
	logs.Fallback = func() *slog.Logger { return logger }
}

// errorText replaces each error with its message. go-log would encode the error's
// exported fields, which for most errors gives "{}".
type errorText struct{ slog.Handler }

func (h errorText) Handle(ctx context.Context, record slog.Record) error {
	plain := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok {
			attr.Value = slog.StringValue(err.Error())
		}
		plain.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, plain)
}

func (h errorText) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorText{h.Handler.WithAttrs(attrs)}
}

func (h errorText) WithGroup(name string) slog.Handler { return errorText{h.Handler.WithGroup(name)} }
