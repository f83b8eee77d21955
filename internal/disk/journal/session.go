package journal

import (
	"crypto/rand"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/logs"
)

// What a writer keeps in the temp directory is called OWNER.SUFFIX. The owner is
// ownerPrefix and a random ID. The suffix is a number for a temp file, or one of these.
const (
	ownerPrefix   = "caslfs-"
	liveSuffix    = "session" // locked for as long as the writer lives
	crashedSuffix = "window"  // a dead writer's session that awaits recovery
	lostSuffix    = "lost"    // the same, after a flush of its files failed
)

// createTries allows for other processes that look at our session file as we make it.
const createTries = 10

func ownedPath(owner, suffix string) string { return backend.TempDir + "/" + owner + "." + suffix }

// splitName gives no owner for another program's file.
func splitName(name string) (owner, suffix string) {
	if owner, suffix, found := strings.Cut(name, "."); found && strings.HasPrefix(owner, ownerPrefix) {
		return owner, suffix
	}
	return "", ""
}

// session is this writer's session file.
type session struct {
	tree *tree.Tree
	// owner is nil until the session has begun.
	owner atomic.Pointer[string]
	// locked is false where the file system has no locks. No one could then tell
	// a crashed window from a live one, so none is opened.
	locked atomic.Bool
	temps  atomic.Uint64

	mu    sync.Mutex // guards the rest
	file  sys.File
	inode uint64
	// durable says that the file's name has been flushed.
	durable bool
}

func (s *session) owns(owner string) bool {
	ours := s.owner.Load()
	return ours != nil && *ours == owner
}

// Begin makes the session file, unless that is done. Every change needs it.
func (j *Journal) Begin() error {
	s := &j.session
	if s.owner.Load() != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner.Load() != nil {
		return nil
	}
	return s.create(ownerPrefix + rand.Text())
}

// TempName gives a file name that others leave alone while the session lasts.
func (j *Journal) TempName() (string, error) {
	if err := j.Begin(); err != nil {
		return "", err
	}
	return *j.session.owner.Load() + "." + strconv.FormatUint(j.session.temps.Add(1), 10), nil
}

// create changes the owner if it has to try again, because whoever got in the
// way may yet remove the name.
func (s *session) create(owner string) (err error) {
	for range createTries {
		if err = s.tryCreate(owner); !errors.Is(err, sys.ErrLocked) {
			break
		}
		owner = ownerPrefix + rand.Text()
	}
	return err
}

// tryCreate leaves the new file unlocked for a moment, when it looks like a dead
// writer's. Others remove such a file only while they hold its lock, so a file
// that is still there once we have the lock is safe.
func (s *session) tryCreate(owner string) error {
	path := ownedPath(owner, liveSuffix)
	var file sys.File
	_, err := s.tree.InDir(backend.TempDir, func() (err error) {
		file, err = s.tree.Create(path, s.tree.FileMode)
		return err
	})
	if err != nil {
		return err
	}
	err = file.TryLock(sys.Exclusive)
	locked := err == nil
	if locked || errors.Is(err, errors.ErrUnsupported) {
		if _, err = s.tree.Stat(path); tree.Absent(err) {
			err = sys.ErrLocked
		}
	}
	if err != nil {
		_, _ = file.Close(), s.tree.Remove(path)
		return err
	}
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.durable = file, false
	s.locked.Store(locked)
	s.owner.Store(&owner)
	return nil
}

// stamp reads the file system's clock by writing the current record again. kept is
// false if the file had gone: stock Kubo empties the temp directory.
func (s *session) stamp(current record) (now time.Time, kept bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The look also makes Linux 6.13 and later stamp the next write finely.
	_, err = s.tree.Stat(ownedPath(*s.owner.Load(), liveSuffix))
	if kept = err == nil; tree.Absent(err) {
		err = s.create(*s.owner.Load())
	}
	if err != nil {
		return time.Time{}, false, err
	}
	if err := s.write(current); err != nil {
		return time.Time{}, false, err
	}
	info, err := s.file.Stat()
	if err != nil {
		return time.Time{}, false, err
	}
	s.inode = info.Inode
	return info.ModTime, kept, nil
}

func (s *session) write(r record) error {
	r.Inode = s.inode
	_, err := s.file.WriteAt(r.encode(), 0)
	return err
}

// save makes a record durable.
func (s *session) save(r record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(r); err != nil {
		return err
	}
	err := s.file.Sync()
	if !s.durable {
		err = errors.Join(err, s.tree.SyncDir(backend.TempDir), s.tree.SyncDir("."))
	}
	err = errors.Join(err, s.tree.SyncDrive())
	s.durable = s.durable || err == nil
	return err
}

// End removes the session's temp files. Unless clean, it leaves the session file,
// which tells the next opener to check our work.
func (j *Journal) End(clean bool) {
	s := &j.session
	owner := s.owner.Load()
	if owner == nil {
		return
	}
	if s.temps.Load() > 0 {
		entries, _ := j.tree.Entries(backend.TempDir)
		for _, entry := range entries {
			if of, suffix := splitName(entry.Name); of == *owner && suffix != liveSuffix {
				j.removeEntry(entry)
			}
		}
	}
	if !clean {
		_ = s.file.Close()
		return
	}
	err := closeAfter(s.file, func() error { return j.tree.Remove(ownedPath(*owner, liveSuffix)) })
	if err != nil && !tree.Absent(err) {
		logs.Get().Warn("could not remove the session file", "error", err)
	}
}

// closeAfter keeps a file's lock through a step that removes or renames the file.
// Windows refuses that while anyone has the file open, which protects it as well.
func closeAfter(file sys.File, step func() error) error {
	if runtime.GOOS == "windows" {
		_ = file.Close()
	} else {
		defer func() { _ = file.Close() }()
	}
	return step()
}
