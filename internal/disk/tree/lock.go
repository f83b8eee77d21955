package tree

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/logs"
)

// The holder of a lock may be a process that has been stopped, as by Ctrl-Z. A
// thread that waits in flock cannot be called back, so we try, sleep and try again.

const (
	minLockPause = 50 * time.Microsecond
	maxLockPause = 20 * time.Millisecond
	// longLockWait is far more than a running process holds a lock for. After it a
	// wait is logged, and no longer holds up Close.
	longLockWait = time.Second

	dirQueues = 256
)

// locks lines up this process's goroutines, so that only one of them polls. On a
// file system without flock these are the only locks.
type locks struct {
	once sync.Once
	// queues are shared between directories, except that the last is the temp directory's.
	queues [dirQueues + 1]chan struct{}
}

func (l *locks) queue(dir string) chan struct{} {
	l.once.Do(func() {
		for i := range l.queues {
			l.queues[i] = make(chan struct{}, 1)
		}
	})
	if dir == backend.TempDir {
		return l.queues[dirQueues]
	}
	return l.queues[crc32.ChecksumIEEE([]byte(dir))%dirQueues]
}

type noLock struct{}

func (noLock) Close() error { return nil }

func (t *Tree) tryLock(dir string, mode sys.LockMode) (io.Closer, error) {
	lock, err := t.TryLockDir(dir, mode)
	if errors.Is(err, errors.ErrUnsupported) {
		return noLock{}, nil
	}
	return lock, err
}

// LockRoot takes the lock that a back end holds for as long as it is open.
func (t *Tree) LockRoot(exclusive bool) (io.Closer, error) {
	mode := sys.Shared
	if exclusive {
		mode = sys.Exclusive
	}
	lock, err := t.tryLock(".", mode)
	if errors.Is(err, sys.ErrLocked) {
		err = backend.ErrBusy
	}
	return lock, t.PathError("open", "", err)
}

// WithLock runs a step that looks at a file and then acts on what it saw, while no
// other such step runs in the file's directory, in any process. Adding a name needs
// no lock, as that fails by itself if the name is taken. ctx limits only the wait:
// a lock that is free is taken even if ctx has ended.
func (t *Tree) WithLock(ctx context.Context, path string, step func() error) error {
	dir := DirOf(path)
	if dir == "." { // the root's own lock is in use, by LockRoot
		dir = backend.TempDir
	}
	queue, start := t.locks.queue(dir), time.Now()
	select {
	case queue <- struct{}{}:
	default:
		select {
		case queue <- struct{}{}:
		case <-ctx.Done():
			return t.gaveUp(ctx, dir)
		}
	}
	defer func() { <-queue }()

	lock, err := t.pollLock(ctx, dir, start)
	if dir == backend.TempDir && Absent(err) {
		_, err = t.InDir(dir, func() (err error) {
			lock, err = t.pollLock(ctx, dir, start)
			return err
		})
		if backend.NoSpace(err) {
			// No one can hold the lock of a directory that cannot be made, and the step may be making room.
			return step()
		}
	}
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return step()
}

// pollLock counts the time in the queue too, or Close would wait for each goroutine there in turn.
func (t *Tree) pollLock(ctx context.Context, dir string, start time.Time) (io.Closer, error) {
	warned := false
	for pause := minLockPause; ; pause = min(2*pause, maxLockPause) {
		lock, err := t.tryLock(dir, sys.Exclusive)
		switch long := time.Since(start) >= longLockWait; {
		case !errors.Is(err, sys.ErrLocked):
			return lock, err
		case ctx.Err() != nil:
			return nil, t.gaveUp(ctx, dir)
		case long && t.Closing.Err() != nil:
			return nil, backend.ErrClosed
		case long && !warned:
			warned = true
			logs.Get().Warn("waiting for a lock that another process holds; it may have been stopped", "dir", t.Location(dir))
		}
		time.Sleep(pause)
	}
}

func (t *Tree) gaveUp(ctx context.Context, dir string) error {
	return t.PathError("lock", dir, fmt.Errorf("%w: %w", sys.ErrLocked, ctx.Err()))
}
