package dag

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/caslfs/flatfs"
)

// A commit costs two flushes whatever its size, so batches are large.
const (
	batchBlocks = 4096
	batchBytes  = 64 << 20
	// remoteBatchBytes is what a batch keeps in memory without staging.
	remoteBatchBytes = 12 << 20
)

// hashers is how many goroutines read and hash. Some will be waiting for a drive.
func hashers() int { return min(runtime.GOMAXPROCS(0), 16) + 1 }

// writer fills one batch while the one before commits. It is safe for concurrent use.
type writer struct {
	// ctx is for commits, which outlast the puts that start them.
	ctx      context.Context
	store    *flatfs.Store
	maxBytes int64

	// mu is held shared to put, and exclusively to change the fields below.
	mu            sync.RWMutex
	batch         *flatfs.Batch
	blocks, bytes atomic.Int64 // in batch
	committing    chan error   // nil if no commit is running
	failure       error
}

func newWriter(ctx context.Context, store *flatfs.Store) *writer {
	w := &writer{ctx: ctx, store: store, maxBytes: batchBytes, batch: store.NewBatch()}
	if store.Backend().Traits().HighLatency {
		w.maxBytes = remoteBatchBytes
	}
	return w
}

// put runs a put of one block on the current batch.
func (w *writer) put(size int64, put func(*flatfs.Batch) error) error {
	w.mu.RLock()
	err := w.failure
	if err == nil {
		err = put(w.batch)
		w.blocks.Add(1)
		w.bytes.Add(size)
	}
	w.mu.RUnlock()
	if err != nil || !w.full() {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.full() && w.wait() == nil {
		batch, result := w.batch, make(chan error, 1)
		go func() { result <- batch.Commit(w.ctx) }()
		w.batch, w.committing = w.store.NewBatch(), result
		w.blocks.Store(0)
		w.bytes.Store(0)
	}
	return w.failure
}

func (w *writer) full() bool { return w.blocks.Load() >= batchBlocks || w.bytes.Load() >= w.maxBytes }

func (w *writer) wait() error {
	if w.committing != nil {
		w.failure, w.committing = <-w.committing, nil
	}
	return w.failure
}

// commit makes all puts durable. None may be running.
func (w *writer) commit() error {
	if w.failure != nil {
		return w.failure
	}
	// Beside the running commit, so that the two can share flushes.
	if err := cmp.Or(w.batch.Commit(w.ctx), w.wait()); err != nil {
		return err
	}
	return w.store.Sync(w.ctx)
}

// close drops what is not committed.
func (w *writer) close() {
	_ = w.wait()
	w.batch.Discard()
}
