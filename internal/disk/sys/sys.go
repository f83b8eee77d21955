// Package sys is the system calls that the disk back end needs, in a tuned
// form for Linux and a portable one. It holds no policy. Errors carry no path,
// and a missing feature is [errors.ErrUnsupported].
package sys

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrLocked reports a lock that someone else holds. No call here waits for one.
var ErrLocked = errors.New("locked by another process")

// ErrAnyFile marks a write error that may be of any file on the file system,
// and from before it was opened.
var ErrAnyFile = errors.New("a write to this file system has failed")

// LeftBehindError is a Rename that made the new name but kept the old one too.
type LeftBehindError struct{ Cause error }

func (e *LeftBehindError) Error() string { return "the old name was left behind: " + e.Cause.Error() }

// FS is a directory tree. Names are relative to its root, with forward slashes.
type FS interface {
	// Open opens for reading. It does not block on a pipe.
	Open(name string) (File, error)
	// Create makes a file that must not exist yet.
	Create(name string, mode fs.FileMode) (File, error)
	// CreateUnnamed makes a file that vanishes on Close unless it is given a name.
	CreateUnnamed(dir string, mode fs.FileMode) (File, error)
	// Name gives an unnamed file a name that must not exist yet. If that
	// turns out to be unsupported, so is CreateUnnamed from then on.
	Name(f File, name string) error

	// Stat follows symbolic links.
	Stat(name string) (Info, error)
	// Lstat does not, and gives their type as Unknown.
	Lstat(name string) (Info, error)
	// Born is when a file was made. It is zero where that is not recorded.
	Born(name string) (time.Time, error)
	// ReadDir passes a directory's entries to visit, some at a time. The slice lasts for the call.
	ReadDir(name string, visit func([]Entry) error) error

	Mkdir(name string, mode fs.FileMode) error
	// Link makes a hard link; from may be an absolute path.
	Link(from, to string) error
	// Rename fails with [fs.ErrExist] if to exists.
	Rename(from, to string) error
	// Replace renames over whatever is there.
	Replace(from, to string) error
	Remove(name string) error
	RemoveDir(name string) error
	// Touch sets the modification time to now.
	Touch(name string) error

	// SyncFile and SyncDir, like File.Sync, hand changes to the drive.
	SyncFile(name string) error
	SyncDir(name string) error
	// SyncDrive finishes them, on systems where they leave the drive's cache alone.
	SyncDrive() error
	// SyncAll makes everything on the root's file system durable. It may fail with [ErrAnyFile].
	SyncAll() error

	// TryLockDir locks a directory against other processes and other calls.
	TryLockDir(name string, mode LockMode) (io.Closer, error)

	Traits() Traits
	Close() error
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (Info, error)
	// Touch sets the modification time to now.
	Touch() error
	Sync() error
	// StartSync is a hint to begin writing without waiting.
	StartSync()
	// DropCache is a hint to read the next bytes from the drive.
	DropCache()
	// TryLock takes a lock that lasts until Close.
	TryLock(mode LockMode) error
	// SetChecksum attaches a few bytes as an extended attribute; Checksum returns them, or nil.
	SetChecksum(sum []byte) error
	Checksum() ([]byte, error)
}

// Traits describes the root's file system.
type Traits struct {
	// Root is the absolute path of the root.
	Root string
	// Device is the Info.Device of the root.
	Device uint64
	// Owner is the user that root gives new files to, or 0.
	Owner int
	// HasSyncfs is set where SyncAll works and reports errors.
	HasSyncfs bool
	// LogsLinks is set where a link and its count are always one entry in a log, so
	// that flushing the directory covers both. ext4 may have no journal.
	LogsLinks bool
	// Mount names the page cache that holds the root's files. It is the boot's ID, a
	// slash, and more that changes with each mount or snapshot; "" if unknown.
	Mount string
}

// Info describes a file or directory.
type Info struct {
	Type    Type
	Size    int64
	ModTime time.Time
	Device  uint64
	// Inode is 0 where there is none.
	Inode uint64
}

// Entry is one name in a directory.
type Entry struct {
	Name string
	Type Type
}

// Type is the kind of a file.
type Type uint8

// The types of file.
const (
	Regular Type = iota
	Dir
	Special
	Unknown // a symbolic link, or not reported: ask Stat
)

// LockMode is the kind of a lock.
type LockMode uint8

// The lock modes.
const (
	Exclusive LockMode = iota
	Shared
)
