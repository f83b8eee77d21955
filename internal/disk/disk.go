// Package disk is the file-system back end: the only code that creates,
// flushes or renames block files. docs/durability.md has the reasoning.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	logging "github.com/ipfs/go-log/v2"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/filemode"
)

var log = logging.Logger("flatfs")

const (
	defaultFileMode = 0o660
	defaultPatience = 10 * time.Second
)

// Options configures a Disk. The zero value is a shared, writable one.
type Options struct {
	// Create makes the folder if it is missing.
	Create bool
	// ReadOnly refuses every write, the Disk's own included.
	ReadOnly bool
	// Exclusive keeps other Disks out of the folder, in any process.
	Exclusive bool
	// FileMode is the mode of new files, before the umask; 0 means 0660.
	FileMode fs.FileMode
	// Patience is how long to wait for a free descriptor; 0 means 10 s.
	Patience time.Duration
	// System opens the folder; nil means [sys.Open].
	System func(root string) (sys.FS, error)
}

// Disk is a folder of files. It writes nothing until it is asked to.
type Disk struct {
	fs                sys.FS
	traits            sys.Traits
	readOnly          bool
	fileMode, dirMode fs.FileMode
	claim             io.Closer
	shards            atomic.Pointer[func(name string) bool]

	calls   atomic.Int64 // running calls, plus closedBit
	drained chan struct{}
	closing context.Context
	cancel  context.CancelFunc
	close   func() error

	locks    folderLocks
	places   folderPlaces
	session  session
	writer   writer
	flusher  flusher
	window   window
	recovery recovery
	usage    usage
}

var (
	_ backend.Backend = (*Disk)(nil)
	_ backend.Local   = (*Disk)(nil)
)

// Open opens a folder. If it is missing the error matches [fs.ErrNotExist].
func Open(root string, opts Options) (*Disk, error) {
	if root == "" {
		return nil, fmt.Errorf("no folder named: %w", fs.ErrNotExist)
	}
	opts = opts.withDefaults()
	if err := filemode.Check(opts.FileMode); err != nil {
		return nil, err
	}
	dirMode := opts.FileMode | opts.FileMode&0o444>>2
	if opts.Create && !opts.ReadOnly {
		if err := makeRoot(root, dirMode, opts.System); err != nil {
			return nil, err
		}
	}
	system, err := opts.System(root)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	d := &Disk{
		fs:       sys.Patient(system, opts.Patience),
		traits:   system.Traits(),
		readOnly: opts.ReadOnly,
		fileMode: opts.FileMode,
		dirMode:  dirMode,
		drained:  make(chan struct{}),
		flusher:  flusher{turn: make(chan struct{}, 1), gathering: gathering{complete: make(chan struct{}, 1)}},
	}
	if d.claim, err = d.claimRoot(opts.Exclusive); err != nil {
		return nil, errors.Join(err, system.Close())
	}
	d.closing, d.cancel = context.WithCancel(context.Background())
	d.close = sync.OnceValue(d.shutDown)
	return d, nil
}

func (o Options) withDefaults() Options {
	if o.FileMode == 0 {
		o.FileMode = defaultFileMode
	}
	if o.Patience == 0 {
		o.Patience = defaultPatience
	}
	if o.System == nil {
		o.System = sys.Open
	}
	return o
}

// makeRoot durably makes a folder and its missing parents.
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
func (d *Disk) Traits() backend.Traits { return backend.Traits{Parallelism: workers(), Local: d} }

// Dir implements [backend.Local].
func (d *Disk) Dir() string { return d.traits.Root }

// workers is capped because past it they queue on the journal.
func workers() int { return min(runtime.GOMAXPROCS(0), 16) }

// Location implements [backend.Backend].
func (d *Disk) Location(path string) string { return filepath.Join(d.traits.Root, path) }

// pathError names the file that a system call failed on, unless err names one.
func (d *Disk) pathError(op, path string, err error) error {
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	if sys.ReadOnlyMedium(err) {
		err = fmt.Errorf("%w: %w", backend.ErrReadOnly, err)
	}
	return &fs.PathError{Op: op, Path: d.Location(path), Err: err}
}

// absent is true also when a stray file has the name of the path's folder.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func folderOf(path string) string {
	if slash := strings.IndexByte(path, '/'); slash >= 0 {
		return path[:slash]
	}
	return "."
}
