package disk

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// Everything that a writer keeps beside the blocks is in tempFolder, and is
// called ownerPrefix + its ID + a dot + one of the suffixes or a number.
const (
	tempFolder    = backend.TempDir
	ownerPrefix   = "caslfs-"
	liveSuffix    = "session" // locked for as long as the writer lives
	crashedSuffix = "window"  // a dead writer's session that awaits recovery
	lostSuffix    = "lost"    // the same, after a flush of its files failed

	// recordSize is within one sector, so a record is replaced whole or not at all.
	recordSize = 256
)

// session is the file that shows a Disk to be writing. One that is found
// unlocked means that the usage is stale, and may hold a dirty window.
type session struct {
	begun atomic.Bool
	// locked is false where the file system has no locks. No one could then tell
	// a crashed window from a live one, so none is opened.
	locked atomic.Bool
	temps  atomic.Uint64

	mu    sync.Mutex // guards the rest
	owner string     // fixed once begun
	file  sys.File
	inode uint64
	// named says that the file's name is durable.
	named bool
}

// span is a dirty window as the session file records it.
type span struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Mount is the writer's [sys.Traits.Mount].
	Mount string `json:"mount,omitempty"`
	// Hashed says that files without a seal were published in the window. If not,
	// such a file is someone else's, and may be an encrypting wrapper's.
	Hashed bool `json:"hashed,omitempty"`
	// Inode is the session file's own. In a copy of the store every file is newly
	// born, and the window says nothing.
	Inode uint64 `json:"inode,omitempty"`
}

func (s span) open() bool { return !s.Since.IsZero() }

func (s span) covers(born time.Time) bool { return !born.Before(s.Since) && !born.After(s.Until) }

func (s span) record() []byte {
	text, _ := json.Marshal(s) // fails only past the year 9999, and leaves the record blank
	return append(text, bytes.Repeat([]byte{' '}, recordSize-len(text))...)
}

// parseSpan takes anything unreadable for no window: a writer enters one only
// after its record is durable.
func parseSpan(record []byte) span {
	var s span
	if json.Unmarshal(record, &s) != nil || !s.Until.After(s.Since) {
		return span{}
	}
	return s
}

func (s *session) path() string { return tempFolder + "/" + s.owner + "." + liveSuffix }

func (d *Disk) beginSession() error {
	s := &d.session
	if s.begun.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun.Load() {
		return nil
	}
	s.owner = ownerPrefix + rand.Text()
	err := d.createSessionFile()
	s.begun.Store(err == nil)
	return err
}

// createSessionFile holds the temp lock so that no one sees the file unlocked.
func (d *Disk) createSessionFile() error {
	s := &d.session
	return d.withTempLock(func() error {
		file, err := d.createIn(tempFolder, s.path())
		if err != nil {
			return err
		}
		// This may wait for a passing look from another opener.
		if err = file.Lock(sys.Exclusive); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return errors.Join(err, file.Close(), d.fs.Remove(s.path()))
		}
		if s.file != nil {
			_ = s.file.Close()
		}
		s.file, s.named = file, false
		s.locked.Store(err == nil)
		return nil
	})
}

func (d *Disk) newTempName() (string, error) {
	if err := d.beginSession(); err != nil {
		return "", err
	}
	return d.session.owner + "." + strconv.FormatUint(d.session.temps.Add(1), 10), nil
}

// stampSession reads the file system's clock by writing the current record
// again. kept is false if the file had gone: stock Kubo empties the folder.
func (d *Disk) stampSession(current span) (stamp time.Time, kept bool, err error) {
	s := &d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	// The look also makes Linux 6.13 and later stamp the next write finely.
	_, err = d.fs.Stat(s.path())
	if kept = err == nil; absent(err) {
		err = d.createSessionFile()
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

func (s *session) write(window span) error {
	window.Inode = s.inode
	_, err := s.file.WriteAt(window.record(), 0)
	return err
}

func (d *Disk) recordSpan(next span) error {
	s := &d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(next); err != nil {
		return err
	}
	err := s.file.Sync()
	if !s.named {
		err = errors.Join(err, d.fs.SyncDir(tempFolder), d.fs.SyncDir("."))
	}
	err = errors.Join(err, d.fs.SyncDrive())
	s.named = s.named || err == nil
	return err
}

// endSession removes the session's temps and, if all went well, its file.
func (d *Disk) endSession(clean bool) {
	s := &d.session
	if !s.begun.Load() {
		return
	}
	if s.temps.Load() > 0 {
		entries, _ := d.entriesOf(tempFolder)
		for _, entry := range entries {
			if owner, suffix := splitTempName(entry.Name); owner == s.owner && suffix != liveSuffix {
				d.removeLitter(entry)
			}
		}
	}
	if !clean {
		_ = s.file.Close()
		return
	}
	// Windows cannot remove an open file, and the lock keeps a reaper from seeing it closed.
	closeFile := sync.OnceValue(s.file.Close)
	err := d.withTempLock(func() error { return errors.Join(closeFile(), d.fs.Remove(s.path())) })
	if _ = closeFile(); err != nil && !absent(err) {
		log.Warnw("could not remove the session file", "error", err)
	}
}
