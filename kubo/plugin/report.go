package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"golang.org/x/time/rate"

	"github.com/caslfs/flatfs"
)

// A failing disk must not fill the log: after a burst, there is a line a second.
const logBurst, logInterval = 100, time.Second

// reporting logs the store's failures, since many of Boxo's callers drop them.
// It passes them on without the store's location, since the gateway shows them
// to anyone.
type reporting struct {
	boxo.Blockstore
	store    *flatfs.Store
	limit    *rate.Limiter
	unlogged atomic.Int64
}

func newReporting(inner boxo.Blockstore, store *flatfs.Store) *reporting {
	return &reporting{Blockstore: inner, store: store, limit: rate.NewLimiter(rate.Every(logInterval), logBurst)}
}

// publicError has a text that anyone may see, and still matches its cause.
type publicError struct {
	text  string
	cause error
}

func (e publicError) Error() string { return e.text }
func (e publicError) Unwrap() error { return e.cause }

func (r *reporting) report(ctx context.Context, action string, c cid.Cid, err error) error {
	if err == nil || ipld.IsNotFound(err) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !r.limit.Allow() {
		r.unlogged.Add(1)
	} else if skipped := r.unlogged.Swap(0); skipped > 0 {
		log.Errorf("cannot %s block %s: %v (and %d failures that were not logged)", action, c, err, skipped)
	} else {
		log.Errorf("cannot %s block %s: %v", action, c, err)
	}
	if errors.Is(err, flatfs.ErrCorrupt) {
		file, _ := r.store.Path(ctx, c)
		return publicError{fmt.Sprintf("%v: %s does not match its hash", flatfs.ErrCorrupt, file), err}
	}
	return publicError{fmt.Sprintf("cannot %s block %s: %s", action, c, publicCause(err)), err}
}

// publicCause picks, from the errors that err wraps, one whose text is fixed.
func publicCause(err error) string {
	for _, known := range []error{flatfs.ErrMismatch, flatfs.ErrTooLarge, flatfs.ErrInvalidKey, flatfs.ErrReadOnly, flatfs.ErrClosed} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error() + "; the node's log has more"
	}
	return "the node's log has the cause"
}

func (r *reporting) Get(ctx context.Context, c cid.Cid) (blocks.Block, error) {
	block, err := r.Blockstore.Get(ctx, c)
	return block, r.report(ctx, "read", c, err)
}

func (r *reporting) Has(ctx context.Context, c cid.Cid) (bool, error) {
	has, err := r.Blockstore.Has(ctx, c)
	return has, r.report(ctx, "read", c, err)
}

func (r *reporting) GetSize(ctx context.Context, c cid.Cid) (int, error) {
	size, err := r.Blockstore.GetSize(ctx, c)
	return size, r.report(ctx, "read", c, err)
}

func (r *reporting) Put(ctx context.Context, block blocks.Block) error {
	return r.report(ctx, "write", block.Cid(), r.Blockstore.Put(ctx, block))
}

func (r *reporting) PutMany(ctx context.Context, many []blocks.Block) error {
	if len(many) == 0 {
		return nil
	}
	return r.report(ctx, "write the batch of", many[0].Cid(), r.Blockstore.PutMany(ctx, many))
}

// AllKeysChan tells the running command, if any, of a listing that ends early.
func (r *reporting) AllKeysChan(ctx context.Context) (<-chan cid.Cid, error) {
	keys, whyShort, err := r.AllKeysChanWithErr(ctx)
	if err == nil {
		noteListing(ctx, whyShort)
	}
	return keys, err
}

func (r *reporting) AllKeysChanWithErr(ctx context.Context) (<-chan cid.Cid, func() error, error) {
	return r.Blockstore.(boxo.AllKeysChanWithErrer).AllKeysChanWithErr(ctx)
}
