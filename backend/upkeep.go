package backend

import (
	"context"
	"errors"
)

// ErrAlias is a [Mover]'s answer when both paths lead to one name, as through a
// linked folder. Removing either would remove both.
var ErrAlias = errors.New("both paths are the same file")

// Tidier is a back end that has folders, and entries that are not files.
type Tidier interface {
	// ClearWay renames to aside whatever, other than a file, keeps a file from
	// being made at path. It returns the old name, or "" if there was none.
	// A link to a shard that is away stays, and is [ErrUnreachable].
	ClearWay(ctx context.Context, path, aside string) (string, error)
	// Renew gives a file a fresh modification time, as a repeated Write would.
	Renew(ctx context.Context, path string) error
	// Prune removes the picked folders that are empty, and makes the names in
	// the others durable, whoever changed them. It needs exclusive access.
	Prune(ctx context.Context, picked func(folder string) bool) error
}

// Auditor is a back end that keeps records beside its files. Its methods change nothing.
type Auditor interface {
	// Leftovers lists the temporary entries that no writer is known to be using.
	Leftovers(ctx context.Context) ([]string, error)
	// AuditUsage runs count, which says between which sizes the files add up,
	// and holds the saved figure to that. A figure that is missing, due to be
	// counted again, or changing with the files is not wrong.
	AuditUsage(ctx context.Context, count func() (least, most int64, err error)) (saved int64, wrong bool, err error)
}
