// Package backend is the contract between a store and the place that holds its
// bytes. A back end keeps files at relative paths and knows nothing of CIDs,
// layouts or hashes.
//
// A path is "name" or "folder/name", with a forward slash. The caller has
// checked it, so a back end may use it as it is. Every method is safe for
// concurrent use, and fails with [ErrClosed] after Close.
package backend

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"time"
)

var (
	// ErrNotFound is returned unwrapped, and only when a file is known to be absent.
	ErrNotFound = errors.New("file not found")
	// ErrUnreachable reports a folder that should be there and is not, so that
	// nothing is known about its files.
	ErrUnreachable = errors.New("the folder is not there; if it is a link, mount its drive or remove the link")
	// ErrExists reports a name that is already taken.
	ErrExists = errors.New("file already exists")
	// ErrClosed is returned unwrapped after Close.
	ErrClosed = errors.New("datastore closed")
	// ErrReadOnly reports a write to a read-only store or medium.
	ErrReadOnly = errors.New("store is read-only")
	// ErrTooLarge reports a file that is over the limit given to Read.
	ErrTooLarge = errors.New("too large to read into memory")
	// ErrBusy reports that exclusive access was refused, or is held by another.
	ErrBusy = errors.New("store is in use by another program")
)

// MaxRead is the largest limit that Read accepts: a slice on a 32-bit machine.
const MaxRead = math.MaxInt32

// Backend stores files. Readers see a file whole or not at all.
type Backend interface {
	// Read returns a file of at most limit bytes.
	Read(ctx context.Context, path string, limit int64) ([]byte, error)
	// Open returns a file of any size.
	Open(ctx context.Context, path string) (File, error)
	// Stat describes a file.
	Stat(ctx context.Context, path string) (Info, error)
	// List yields the root's files and the contents of its folders, in no
	// order. A folder that cannot be read is yielded as an error with the
	// page's Folder set, and the listing goes on.
	List(ctx context.Context, opts ListOptions) iter.Seq2[Page, error]

	// Stage copies r to a place that no reader sees, for a later Write.
	Stage(ctx context.Context, r io.Reader, opaque bool) (Staged, error)
	// Write makes every path hold its bytes, with a fresh modification time.
	// No path occurs twice. After an error each path holds its old bytes or
	// its new ones. The slices are not kept.
	Write(ctx context.Context, writes []Write, when Durability) error
	// Create durably writes a small file, or fails with ErrExists.
	Create(ctx context.Context, path string, data []byte) error
	// Remove deletes files. An absent one is no error.
	Remove(ctx context.Context, paths []string, when Durability) error
	// Sync makes all changes that have returned durable.
	Sync(ctx context.Context) error

	// Usage is the total size of the files, leaving out hidden ones.
	Usage(ctx context.Context) (Usage, error)
	// Traits never changes.
	Traits() Traits
	// Location names a path for messages; "" names the root.
	Location(path string) string
	// Close waits for running calls, syncs, and discards what is still staged.
	Close() error
}

// Durability says when a change must be able to survive a power cut.
type Durability bool

const (
	// Soon is by the next Sync, or within about a second.
	Soon Durability = false
	// Now is before the call returns.
	Now Durability = true
)

// Write is one value and the names to give it.
type Write struct {
	// Paths has the names that exist already first. They may share storage.
	Paths []string
	// Data is the value, unless Staged is set.
	Data []byte
	// Staged is a value from this back end's Stage. The caller still discards it.
	Staged Staged
	// Opaque says that the name is no checksum of the value, so that a [Judge]
	// cannot tell whether the file is whole.
	Opaque bool
	// NoReplace makes Write fail with ErrExists if a path holds other bytes,
	// even ones that another process writes at the same moment.
	NoReplace bool
}

// Staged is a value that has no name yet.
type Staged interface {
	Size() int64
	Open() (File, error)
	// Discard frees the value. It may be called again, and after Write.
	Discard()
}

// File is an open file, which a later Write or Remove does not change.
type File interface {
	io.ReadSeekCloser
	Size() int64
}

// Info describes a file.
type Info struct {
	Size    int64
	ModTime time.Time
}

// ListOptions narrows a listing. Folders whose names start with a dot, and
// lost+found, are always left out.
type ListOptions struct {
	// Folders picks the folders to read; nil picks all. A symbolic link that it
	// picks counts as a folder, whatever it leads to.
	Folders func(name string) bool
	// Info asks for each file's size and time.
	Info bool
}

// Page is some or all of one folder.
type Page struct {
	// Folder is "" for the root, whose entries include its folders.
	Folder  string
	Entries []Entry
	// Complete says that the folder has no other page.
	Complete bool
}

// Path is the path of one of the page's entries.
func (p Page) Path(e Entry) string {
	if p.Folder == "" {
		return e.Name
	}
	return p.Folder + "/" + e.Name
}

// Entry is one name in a folder. Symbolic links count as what they point to.
type Entry struct {
	Name string
	Type EntryType
	// Info is set for files when the listing asked for it.
	Info *Info
}

// EntryType is what kind of thing a name stands for.
type EntryType uint8

// The types of entry.
const (
	TypeFile EntryType = iota
	TypeFolder
	TypeOther // a pipe, a device, or a dangling link that is no shard
)

// Usage is a number of bytes, and whether it is more than an estimate.
type Usage struct {
	Bytes int64
	Exact bool
}

// Traits tells callers how to use a back end well.
type Traits struct {
	// Remote says that each call is a round trip, and names share no storage.
	Remote bool
	// Parallelism is how many calls at once keep the back end busy.
	Parallelism int
}

// Expirer is a back end that can delete safely beside writers.
type Expirer interface {
	// Expire removes a file unless it was written at or after cutoff, and says
	// whether it did. A Write that races with it, in any process, is never lost.
	Expire(ctx context.Context, path string, cutoff time.Time) (bool, error)
}

// Mover is a back end that can give a file another name without copying it.
// Both methods are durable by the next Sync. They fail with ErrExists rather
// than replace a file, and with [errors.ErrUnsupported] across file systems.
type Mover interface {
	Move(ctx context.Context, from, to string) error
	// Link gives a file of another back end a name in this one.
	Link(ctx context.Context, source Backend, from, to string) error
}

// Sharded is a back end whose folders may be symbolic links to other drives.
type Sharded interface {
	// ExpectShards says which names in the root can be shards. A link with such a
	// name then counts as a folder, and is [ErrUnreachable] to listings, counts and
	// recovery while it leads to none. It is called before StartRecovery.
	ExpectShards(isShard func(name string) bool)
}

// Judge says whether r holds the value that the path promises. It says yes
// when the path promises nothing.
type Judge func(path string, r io.Reader) (whole bool, err error)

// Recoverer is a back end in which a power cut can leave half-written files.
type Recoverer interface {
	// StartRecovery hides such files from now on, and removes them in the
	// background. It is called once, when the folder is known to be a store.
	StartRecovery(judge Judge) error
	// Settle waits until they are gone, and then counts the usage afresh.
	Settle(ctx context.Context) error
}
