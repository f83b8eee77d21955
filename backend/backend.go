// Package backend is the contract between a store and the place that holds its
// bytes. A back end keeps files at relative paths and knows nothing of CIDs,
// layouts or hashes.
//
// A path is "name" or "dir/name", with a forward slash. The caller has
// checked it, so a back end may use it as it is. Every method is safe for
// concurrent use. After Close, each one that can fail does so with [ErrClosed].
//
// Package backendtest checks a back end against this contract.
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
	// ErrUnreachable reports a directory that should be there and is not, so that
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
//
// No method is optional, and nothing is found by a type assertion. So a struct
// that embeds a Backend, and overrides some methods, keeps all its abilities.
type Backend interface {
	// Read returns a file of at most limit bytes, in a slice that is the caller's.
	Read(ctx context.Context, path string, limit int64) ([]byte, error)
	// Open returns a file of any size.
	Open(ctx context.Context, path string) (File, error)
	// Stat describes a file.
	Stat(ctx context.Context, path string) (Info, error)
	// List yields the root's files and the contents of its directories, in no
	// order. A directory that cannot be read is yielded as an error with the
	// page's Dir set, and the listing goes on. A listing that is cut short, by
	// ctx or by Close, ends with an error.
	List(ctx context.Context, opts ListOptions) iter.Seq2[Page, error]

	// Stage copies r to a place that no reader sees, for one later Write.
	// unverifiable is as in that [Write].
	Stage(ctx context.Context, r io.Reader, unverifiable bool) (Staged, error)
	// Write makes every path hold its bytes, with a fresh modification time.
	// No path occurs twice. After an error each path holds its old bytes or
	// its new ones. The slices are not kept.
	Write(ctx context.Context, writes []Write, durability Durability) error
	// Remove deletes files. An absent one is no error.
	Remove(ctx context.Context, paths []string, durability Durability) error
	// Expire removes a file unless its modification time is at or after cutoff, and
	// says whether it did. It may allow a few seconds for a coarse clock. A Write
	// that races with it, in any process, is never lost. A back end that cannot
	// promise that fails with [errors.ErrUnsupported], whatever the path.
	Expire(ctx context.Context, path string, cutoff time.Time) (bool, error)
	// Sync makes all changes that have returned durable.
	Sync(ctx context.Context) error

	// Traits never changes.
	Traits() Traits
	// Location names a path in a message; "" names the root. Different places
	// have different names. It is not for the operating system: [Local.Dir] is.
	Location(path string) string
	// Close waits for running calls, syncs, and discards what is still staged.
	// It need not wait for a listing or a Stage, and may be called again.
	Close() error
}

// Durability says when a change must be able to survive a power cut.
type Durability bool

const (
	// NoSync is by the next Sync, or within about a second.
	NoSync Durability = false
	// Sync is before the call returns.
	Sync Durability = true
)

// Write is one value and the names to give it.
type Write struct {
	// Paths has the names that exist already first. They may share storage.
	Paths []string
	// Data is the value, unless Staged is set.
	Data []byte
	// Staged is a value from this back end's Stage. The caller still discards it.
	Staged Staged
	// Unverifiable says that the name is no checksum of the value, so that a
	// [VerifyFunc] cannot tell whether the file is whole.
	Unverifiable bool
	IfExists     IfExists
}

// IfExists says what a Write does where a path has a file, even one that another
// process writes at the same moment.
type IfExists uint8

const (
	// Replace writes over it.
	Replace IfExists = iota
	// FailIfDifferent fails with [ErrExists] unless it has the same bytes.
	FailIfDifferent
	// Fail fails with [ErrExists]. It is for a lone write of Data to one path.
	Fail
)

// Create durably writes a small file, or fails with [ErrExists].
func Create(ctx context.Context, b Backend, path string, data []byte) error {
	return b.Write(ctx, []Write{{Paths: []string{path}, Data: data, IfExists: Fail}}, Sync)
}

// Staged is a value that has no name yet. It serves one Write: after that call,
// whatever its result, only Discard may be used.
type Staged interface {
	Size() int64
	Open() (File, error)
	// Discard frees the value. It may be called again, and after Write or Close.
	Discard()
}

// File is an open file. A later Write or Remove may make its reads fail, but never
// changes the bytes that they give.
type File interface {
	io.ReadSeekCloser
	Size() int64
}

// Info describes a file.
type Info struct {
	Size    int64
	ModTime time.Time
}

// LostAndFound belongs to the file system, if the back end's root is the root of one.
const LostAndFound = "lost+found"

// Visible is false for the entries of a root whose contents no listing shows.
func Visible(name string) bool { return name[0] != '.' && name != LostAndFound }

// ListOptions narrows a listing. The contents of lost+found, and of directories
// whose names start with a dot, are always left out.
type ListOptions struct {
	// Dirs picks the directories to read; nil picks all. A symbolic link that it
	// picks counts as a directory, whatever it leads to.
	Dirs func(name string) bool
	// Info asks for each file's size and time.
	Info bool
}

// Page is some or all of one directory.
type Page struct {
	// Dir is "" for the root, whose entries include its directories.
	Dir     string
	Entries []Entry
	// Complete says that the directory has no other page.
	Complete bool
}

// Path is the path of one of the page's entries.
func (p Page) Path(e Entry) string {
	if p.Dir == "" {
		return e.Name
	}
	return p.Dir + "/" + e.Name
}

// Entry is one name in a directory. Symbolic links count as what they point to.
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
	TypeDir
	TypeOther // a pipe, a device, or a dangling link that is no shard
)

// Traits tells callers how to use a back end well. The zero value is valid.
type Traits struct {
	// Parallelism is how many calls at once keep the back end busy. See [Traits.Workers].
	Parallelism int
	// HighLatency says that each call is a round trip, so that callers should
	// make few of them, and many at once.
	HighLatency bool
	// Local is nil unless the files are in a directory of this machine.
	Local Local
}

// Workers is Parallelism, and at least 1.
func (t Traits) Workers() int { return max(t.Parallelism, 1) }
