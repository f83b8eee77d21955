package flatfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/owner"
)

// Options configures a store. The zero value opens an existing one of either
// layout, with verification on.
type Options struct {
	// Create makes the store if its directory is missing or empty. A store made so is
	// casl's own: `casl gc --delete` and dag.Collect may delete from it.
	Create bool
	// Layout, if it has a Format, is what the store must have. A new store is
	// otherwise CASL.
	Layout Layout
	// Sync makes each write durable before it returns. Without it a write
	// survives the process at once, and a power cut after Sync, Close or about a second.
	Sync bool
	// ReadOnly refuses writes, and makes none of its own.
	ReadOnly bool
	// SkipVerify turns hash checks off, for wrappers that encrypt or compress values.
	SkipVerify bool

	// The rest apply to directories only.

	// FileMode is the mode of new files, before the umask; 0 means 0660. It must
	// let the owner read and write, and have no execute bits.
	// Directories get the same, searchable wherever readable.
	FileMode fs.FileMode
	// Exclusive fails with [ErrBusy] if the store is open elsewhere, and then keeps others out.
	Exclusive bool
	// DescriptorWait is how long a call waits out a shortage of descriptors; 0 means 10 s.
	DescriptorWait time.Duration

	// asFlatFS is for the API of go-ds-flatfs, whose callers keep their own roots.
	// It accepts a store of any format that has Layout's shard function, and
	// makes one that is not casl's own.
	asFlatFS bool
}

// OpenStore opens the store in a directory.
func OpenStore(ctx context.Context, path string, opts Options) (*Store, error) {
	if _, err := opts.layoutToCreate(); err != nil { // before the directory is made
		return nil, err
	}
	dir, err := OpenFolder(path, opts)
	if err != nil {
		return nil, err
	}
	return NewStore(ctx, dir, opts)
}

// OpenFolder opens a directory as a back end, whatever it holds. It is for [Detect]
// and for tools that work on stores that do not open.
func OpenFolder(path string, opts Options) (backend.Backend, error) {
	dir, err := disk.Open(path, disk.Options{
		Create:     opts.Create,
		ReadOnly:   opts.ReadOnly,
		Exclusive:  opts.Exclusive,
		FileMode:   opts.FileMode,
		RetryLimit: opts.DescriptorWait,
	})
	if errors.Is(err, fs.ErrNotExist) && !opts.Create {
		return nil, ErrDatastoreDoesNotExist
	} else if err != nil {
		return nil, err
	}
	return dir, nil
}

// NewStore opens the store on a back end. It takes the back end over: closing
// the store closes it, and so does failure here.
func NewStore(ctx context.Context, b backend.Backend, opts Options) (*Store, error) {
	s, err := newStore(ctx, b, opts)
	if err != nil {
		_ = b.Close()
		return nil, err
	}
	return s, nil
}

func newStore(ctx context.Context, b backend.Backend, opts Options) (*Store, error) {
	found, created, err := detectOrCreate(ctx, b, opts)
	if err != nil {
		return nil, err
	}
	b, usage := withUsage(b)
	namer, err := layout.NewNamer(found.Layout)
	if err != nil {
		return nil, err
	}
	names, err := newBlockNames(ctx, b, namer, found.Codecs)
	if err != nil {
		return nil, err
	}
	// Recovery ignores SkipVerify: values that a writer did not check have a checksum attribute.
	if err := layout.StartRecovery(b, found.Layout); err != nil {
		return nil, err
	}
	s := &Store{
		backend:    b,
		usage:      usage,
		traits:     b.Traits(),
		namer:      namer,
		names:      names,
		checker:    block.NewChecker(b, !opts.SkipVerify),
		created:    created,
		marked:     found.Marked,
		durability: backend.Durability(opts.Sync),
		readOnly:   opts.ReadOnly,
	}
	s.writer = writer{s, s}
	if created && s.traits.Local != nil { // Counting is free while the store is empty.
		_, _ = usage(ctx)
	}
	s.closed, s.markClosed = context.WithCancel(context.Background())
	return s, nil
}

func (o Options) layoutToCreate() (Layout, error) {
	if o.Layout.Format == "" {
		o.Layout.Format = CASL
	}
	return o.Layout.Normalize()
}

// detectOrCreate finds the layout of a store that can be opened, or creates one.
func detectOrCreate(ctx context.Context, b backend.Backend, opts Options) (found Detection, created bool, err error) {
	wanted, err := opts.layoutToCreate()
	if err != nil {
		return found, false, err
	}
	if found, err = Detect(ctx, b); err != nil {
		return found, false, err
	}
	if found.Empty && opts.Create && !opts.ReadOnly {
		kind := owner.Casl
		if opts.asFlatFS {
			kind = owner.Unknown
		}
		if created, err = create(ctx, b, wanted, kind); err != nil {
			return found, false, err
		}
		// Read it back: another process may have made the store first.
		if found, err = Detect(ctx, b); err != nil {
			return found, false, err
		}
	}
	switch format := found.Layout.Format; {
	case format == "" && opts.Create && !found.Empty:
		err = fmt.Errorf("cannot create a store in %s, which holds other files: %w", b.Location(""), ErrShardingFileMissing)
	case format == "" || format == FlatFS && !found.Marked:
		err = ErrShardingFileMissing
	case format != CASL && format != FlatFS:
		err = fmt.Errorf("%s: %w: the files are named as in a %s store, which `casl convert` can read", b.Location(""), ErrWrongLayout, format)
	case opts.Layout.Format != "" && !wanted.Equal(found.Layout) && (!opts.asFlatFS || *wanted.Shard != *found.Layout.Shard):
		err = fmt.Errorf("%s: %w: the store is %s, not %s; `casl convert` can change it", b.Location(""), ErrWrongLayout, found.Layout, wanted)
	}
	return found, created, err
}

// Mark writes the marker of a plain CASL tree, which then opens without a look
// at every name. It does nothing to a store that has one.
func (s *Store) Mark(ctx context.Context) error {
	if err := s.writable(); err != nil {
		return err
	}
	if err := s.names.record(ctx); err != nil || s.marked {
		return err
	}
	if err := layout.WriteMarker(ctx, s.backend, s.Layout()); !errors.Is(err, backend.ErrExists) {
		return err
	}
	return nil
}
