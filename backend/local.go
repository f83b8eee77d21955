package backend

import (
	"context"
	"errors"
	"io"
	"runtime"
	"syscall"
)

var (
	// ErrAlias is the answer of [Local.Move] when both paths lead to one name, as
	// through a linked directory. Removing either would remove both.
	ErrAlias = errors.New("both paths are the same file")
	// ErrNotDir reports that something else has a directory's name.
	ErrNotDir = errors.New("it is not a directory")
)

// A [Local] back end keeps these entries in its root, for its own use.
const (
	// TempDir is the directory that every writer needs.
	TempDir = ".temp"
	// UsageFile holds the saved disk usage, as in go-ds-flatfs. It is only a hint.
	UsageFile = "diskUsage.cache"
)

// NoSpace says whether an error reports a full disk, or a quota that is used up.
func NoSpace(err error) bool {
	const windowsDiskFull = syscall.Errno(112)
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || runtime.GOOS == "windows" && errors.Is(err, windowsDiskFull)
}

// Local is the one extension of [Backend]: what a file system needs and offers,
// and an object store does not. It is found in [Traits]. Dir, IsLink and Space
// may still work after Close.
type Local interface {
	// Dir is the absolute path of the root.
	Dir() string
	// Usage is the total size of the files, leaving out hidden ones. It is quick
	// however many there are. For other back ends, the store adds up a listing.
	Usage(ctx context.Context) (Usage, error)

	// StartRecovery hides the files that a power cut left half written, and
	// removes them in the background. It is called once the directory is known to
	// be a store. Later calls do nothing.
	StartRecovery(names Names) error
	// WaitRecovery waits until those files are gone, and counts the usage afresh.
	WaitRecovery(ctx context.Context) error

	// The rest is for maintenance. Changes are durable by the next Sync.

	// Move renames a file. It fails with [ErrExists] rather than replace one, and
	// with [errors.ErrUnsupported] across file systems.
	Move(ctx context.Context, from, to string) error
	// Link gives a file of another back end a name in this one. It fails as Move does.
	Link(ctx context.Context, source Backend, from, to string) error
	// Duplicate durably gives one path the bytes of another. Unlike a Write it needs
	// space only on the file system of to, and none if to has those bytes already.
	Duplicate(ctx context.Context, from, to string) error
	// MoveObstruction renames to aside whatever, other than a file, keeps a file
	// from being made at path. It returns the old name, or "" if there was none.
	// A link to a shard that is away stays, and is [ErrUnreachable].
	MoveObstruction(ctx context.Context, path, aside string) (string, error)
	// Touch gives a file a fresh modification time, as a repeated Write would.
	Touch(ctx context.Context, path string) error
	// Prune removes the picked directories that are empty, and makes the names in
	// the others durable, whoever changed them. It needs exclusive access.
	Prune(ctx context.Context, picked func(dir string) bool) error

	// IsLink says whether a path is a symbolic link.
	IsLink(path string) bool
	// ListHidden gives the names in a directory that List leaves out. A missing one
	// has none, and anything else of that name is [ErrNotDir].
	ListHidden(ctx context.Context, dir string) ([]string, error)
	// AbandonedTemps lists the temporary entries that no writer is known to be using.
	AbandonedTemps(ctx context.Context) ([]string, error)
	// AuditUsage runs count, which says between which sizes the files add up,
	// and holds the saved figure to that. A figure that is missing, due to be
	// counted again, or changing with the files is not wrong.
	AuditUsage(ctx context.Context, count func() (least, most int64, err error)) (saved int64, wrong bool, err error)
	// Space describes the file system that holds a directory; the root is ".". It
	// fails with [io/fs.ErrNotExist], or with [errors.ErrUnsupported] where the
	// system gives no figures.
	Space(ctx context.Context, dir string) (Space, error)
}

// Names is what recovery needs to know of a store's layout.
type Names struct {
	// IsShard says which names in the root can be shards. A symbolic link with such
	// a name counts as a directory, and is [ErrUnreachable] while it leads to none.
	IsShard func(name string) bool
	Verify  VerifyFunc
}

// VerifyFunc says whether r holds the value that the path promises. It says yes
// when the path promises nothing.
type VerifyFunc func(path string, r io.Reader) (whole bool, err error)

// Usage is a number of bytes, and whether it is more than an estimate.
type Usage struct {
	Bytes int64
	Exact bool
}

// Space is what a file system has free for any user.
type Space struct {
	Device uint64
	// Unit is the size in which space is given out.
	Unit          int64
	Bytes, Inodes int64
	// Owner is the user that new files are given to. A hard link cannot cross owners.
	Owner int
}
