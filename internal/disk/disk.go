// Package disk is the file-system back end: the only code that creates, flushes or
// renames block files. docs/durability.md says what it promises.
//
// This package reads, writes and lists; put.go follows one value from top to
// bottom. Three packages keep its promises, and each opens with its protocol:
// commit flushes, journal recovers from power cuts, and usage keeps the total size.
// All of them work on a [tree.Tree].
//
// Locks are taken in this order, and any may be skipped:
//
//  1. the journal's scan mutex, the usage's mutex, or MoveObstruction's
//  2. the lock of one directory ([tree.Tree.WithLock]), the only wait for another process
//  3. the Committer's turn
//  4. the dirty window
//  5. the session's mutex, or the usage's lock around a change
//  6. the Committer's list of changes, the files of deferredClose, or the sums of a running count
//
// So no flush waits for another process. A Sync after a crash may wait for recovery,
// which gives up on a directory's lock after a second.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/journal"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/disk/usage"
	"github.com/caslfs/flatfs/internal/filemode"
)

const (
	defaultFileMode   = 0o660
	defaultRetryLimit = 10 * time.Second
)

// Options configures a Disk. The zero value is a shared, writable one.
type Options struct {
	// Create makes the directory if it is missing.
	Create bool
	// ReadOnly refuses every write, the Disk's own included.
	ReadOnly bool
	// Exclusive keeps other Disks out of the directory, in any process.
	Exclusive bool
	// FileMode is the mode of new files, before the umask; 0 means 0660.
	FileMode fs.FileMode
	// RetryLimit is how long to wait for a free descriptor; 0 means 10 s.
	RetryLimit time.Duration
	// System opens the directory; nil means [sys.Open].
	System func(root string) (sys.FS, error)
}

// Disk is a directory of files. It writes nothing until it is asked to.
type Disk struct {
	tree    *tree.Tree
	commits *commit.Committer
	journal *journal.Journal
	usage   *usage.Counter

	calls  calls
	close  func() error
	names  atomic.Pointer[backend.Names]
	writer writer

	deferredClose deferredClose
}

var (
	_ backend.Backend = (*Disk)(nil)
	_ backend.Local   = (*Disk)(nil)
)

// Open opens a directory. If it is missing the error matches [fs.ErrNotExist].
func Open(root string, opts Options) (*Disk, error) {
	if root == "" {
		return nil, fmt.Errorf("no folder named: %w", fs.ErrNotExist)
	}
	mode, open := cmp.Or(opts.FileMode, defaultFileMode), opts.System
	if err := filemode.Check(mode); err != nil {
		return nil, err
	}
	if open == nil {
		open = sys.Open
	}
	if opts.Create && !opts.ReadOnly {
		if err := makeRoot(root, tree.DirMode(mode), open); err != nil {
			return nil, err
		}
	}
	system, err := open(root)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	t := &tree.Tree{
		FS:       sys.RetryOnEMFILE(system, cmp.Or(opts.RetryLimit, defaultRetryLimit)),
		Traits:   system.Traits(),
		FileMode: mode,
		ReadOnly: opts.ReadOnly,
	}
	rootLock, err := t.LockRoot(opts.Exclusive)
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	d := assemble(t, rootLock)
	d.deferredClose.open = system.Open
	return d, nil
}

// assemble gives each part what it needs of the others.
func assemble(t *tree.Tree, rootLock io.Closer) *Disk {
	d := &Disk{tree: t, calls: calls{drained: make(chan struct{})}}
	d.writer.spares.ready = make(chan spare, maxSpares)
	d.commits = commit.New(t, d.flushInBackground)
	d.journal = journal.New(t, d.commits, journal.Env{
		Dirs: d.dirs,
		RemoveIf: func(ctx context.Context, path string, condition func() (bool, error)) error {
			_, err := d.removeIf(ctx, path, func(sys.Info) (bool, error) { return condition() })
			return err
		},
		InvalidateUsage: func() error { return d.usage.Invalidate() },
	})
	d.usage = usage.New(t, usage.Env{
		Dirs: d.dirs,
		ReadDir: func(ctx context.Context, dir string, visit func(backend.Page)) error {
			return d.readDir(ctx, dir, backend.ListOptions{Info: true}, visit)
		},
		DeadWriters:   d.journal.DeadWriters,
		AwaitRecovery: d.journal.AwaitPass,
	})
	var beginClosing context.CancelFunc
	t.Closing, beginClosing = context.WithCancel(context.Background())
	d.close = sync.OnceValue(func() error {
		beginClosing()
		_ = d.commits.Barrier() // the next two steps may wait for seconds, and no background flush runs meanwhile
		d.calls.drain()
		d.journal.StopRecovery()
		d.writer.spares.drop()
		d.deferredClose.flush()
		err := d.commits.Close()
		d.journal.End(d.usage.Close() == nil && err == nil)
		return errors.Join(err, rootLock.Close(), t.Close())
	})
	return d
}

// Close implements [backend.Backend]. Later calls repeat the first one's result.
func (d *Disk) Close() error { return d.close() }

// makeRoot durably makes a directory and its missing parents.
func makeRoot(root string, mode fs.FileMode, open func(string) (sys.FS, error)) error {
	root, err := filepath.Abs(root)
	if err != nil || filepath.Dir(root) == root {
		return err
	}
	parent, err := open(filepath.Dir(root))
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeRoot(filepath.Dir(root), 0o777, open); err != nil {
			return err
		}
		parent, err = open(filepath.Dir(root))
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil // a parent that we may only pass through; Open finds out if the root is there
	} else if err != nil {
		return &fs.PathError{Op: "create", Path: root, Err: err}
	}
	defer func() { _ = parent.Close() }()
	if err = parent.Mkdir(filepath.Base(root), mode); err == nil {
		err = errors.Join(parent.SyncDir("."), parent.SyncDrive())
	} else if _, missing := parent.Stat(filepath.Base(root)); missing == nil {
		// Whoever made it may not have synced yet. Our own first flush reports a sick drive.
		_ = parent.SyncDir(".")
		return nil
	}
	if err != nil {
		return &fs.PathError{Op: "create", Path: root, Err: err}
	}
	return nil
}

// Traits implements [backend.Backend].
func (d *Disk) Traits() backend.Traits { return backend.Traits{Parallelism: tree.Workers(), Local: d} }

// Dir implements [backend.Local].
func (d *Disk) Dir() string { return d.tree.Root }

// Location implements [backend.Backend].
func (d *Disk) Location(path string) string { return d.tree.Location(path) }
