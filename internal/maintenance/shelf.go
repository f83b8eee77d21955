package maintenance

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
)

// QuarantineFolder holds what was taken out of a store. go-ds-flatfs, like our
// own listings, skips folders whose names start with a dot.
const QuarantineFolder = ".quarantine"

// Shelf rearranges the files of a back end, and at no moment leaves their bytes
// without a name. It is safe for concurrent use.
type Shelf struct {
	Backend backend.Backend
	// SetAside, if set, hears of each entry that had to make way for a block.
	SetAside func(path, quarantined string)

	// locks make "look, then write" one step, where the back end cannot.
	locks      [256]sync.Mutex
	quarantine sync.Mutex
}

// lock keeps other goroutines from giving a file this path, until unlock.
func (s *Shelf) lock(path string) (unlock func()) {
	lock := &s.locks[crc32.ChecksumIEEE([]byte(path))%uint32(len(s.locks))]
	lock.Lock()
	return lock.Unlock
}

// Move renames the file of a block, whose CID may be undefined. If the name is
// taken, a healthy file keeps or gets it, and the other goes to the quarantine
// unless it has the same bytes. The error may be [backend.ErrAlias].
func (s *Shelf) Move(ctx context.Context, from, to string, c cid.Cid) error {
	defer s.lock(to)()
	move := func() error { return s.move(ctx, from, to) }
	err := s.Unblocked(ctx, to, move)
	if !errors.Is(err, backend.ErrExists) {
		return err
	}
	if same, err := s.sameBytes(ctx, from, to); err != nil {
		return err
	} else if same {
		return s.copyAndRemove(ctx, from, to) // which makes sure that the name that stays is durable
	}
	if _, err := block.MatchFile(ctx, s.Backend, to, c); err == nil || c.Defined() && errors.Is(err, flatfs.ErrUnverifiable) {
		return s.makeWay(ctx, from)
	}
	if err := s.makeWay(ctx, to); err != nil {
		return err
	}
	return move()
}

// Add gives a file of any back end a name here, as a hard link if possible. It
// fails with [backend.ErrExists] if a file has that name.
func (s *Shelf) Add(ctx context.Context, source backend.Backend, from, to string) error {
	defer s.lock(to)()
	return s.Unblocked(ctx, to, func() error { return s.add(ctx, source, from, to) })
}

// Unblocked runs a step that makes a file at path, and again if something that
// is no file was in its way.
func (s *Shelf) Unblocked(ctx context.Context, path string, step func() error) error {
	err := step()
	tidier := s.Backend.Traits().Local
	if err == nil || tidier == nil || errors.Is(err, backend.ErrNotFound) || errors.Is(err, backend.ErrAlias) {
		return err
	}
	var obstacle string
	aside, err := s.underFreeName(ctx, path+".obstacle", func(aside string) (err error) {
		obstacle, err = tidier.MoveObstruction(ctx, path, aside)
		return err
	})
	if err != nil {
		return err
	}
	if obstacle != "" && s.SetAside != nil {
		s.SetAside(obstacle, aside)
	}
	return step() // also if another goroutine cleared the way
}

// Quarantine moves an entry to the quarantine, and returns its path there.
func (s *Shelf) Quarantine(ctx context.Context, path string) (string, error) {
	return s.underFreeName(ctx, path, func(aside string) error {
		err := s.move(ctx, path, aside)
		if tidier := s.Backend.Traits().Local; tidier != nil && (errors.Is(err, backend.ErrNotFound) || errors.Is(err, syscall.ELOOP)) {
			if moved, clearErr := tidier.MoveObstruction(ctx, path, aside); moved != "" || clearErr != nil {
				return clearErr
			}
		}
		return err
	})
}

// Preserve is Quarantine for a file that is about to be replaced: it stays
// where it is, so that the block is never absent.
func (s *Shelf) Preserve(ctx context.Context, path string) (string, error) {
	aside, err := s.underFreeName(ctx, path, func(aside string) error { return s.add(ctx, s.Backend, path, aside) })
	if err != nil {
		return "", err
	}
	return aside, s.Backend.Sync(ctx)
}

func (s *Shelf) makeWay(ctx context.Context, path string) error {
	aside, err := s.Quarantine(ctx, path)
	if err == nil && s.SetAside != nil {
		s.SetAside(path, aside)
	}
	return err
}

// underFreeName tries names in the quarantine until use finds one free.
func (s *Shelf) underFreeName(ctx context.Context, original string, use func(aside string) error) (string, error) {
	if err := s.freeQuarantine(ctx); err != nil {
		return "", err
	}
	const maxStem = 240 // leaves room for a number
	stem := path.Base(original)
	if len(stem) > maxStem {
		stem = strings.ToValidUTF8(stem[:maxStem], "")
	}
	return underName(QuarantineFolder+"/"+stem, use)
}

// freeQuarantine renames a file that has the quarantine's name. In a bucket both can exist.
func (s *Shelf) freeQuarantine(ctx context.Context) error {
	if s.Backend.Traits().Local == nil {
		return nil
	}
	s.quarantine.Lock()
	defer s.quarantine.Unlock()
	if _, err := s.Backend.Stat(ctx, QuarantineFolder); err != nil {
		return nil // using the directory reports any fault of its own
	}
	aside, err := underName(QuarantineFolder+".obstacle", func(aside string) error { return s.move(ctx, QuarantineFolder, aside) })
	if err == nil && s.SetAside != nil {
		s.SetAside(QuarantineFolder, aside)
	}
	return err
}

// underName tries a path, and then that path with a number, until use finds one free.
func underName(first string, use func(aside string) error) (string, error) {
	aside := first
	for n := 2; ; n++ {
		if err := use(aside); !errors.Is(err, backend.ErrExists) && !errors.Is(err, backend.ErrAlias) {
			return aside, err
		}
		aside = fmt.Sprintf("%s.%d", first, n)
	}
}

func (s *Shelf) move(ctx context.Context, from, to string) error {
	if mover := s.Backend.Traits().Local; mover != nil {
		if err := mover.Move(ctx, from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := s.vacant(ctx, to); err != nil {
		return err
	}
	return s.copyAndRemove(ctx, from, to)
}

func (s *Shelf) add(ctx context.Context, source backend.Backend, from, to string) error {
	if mover := s.Backend.Traits().Local; mover != nil {
		if err := mover.Link(ctx, source, from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := s.vacant(ctx, to); err != nil {
		return err
	}
	return block.Copy(ctx, source, from, s.Backend, to, cid.Undef)
}

func (s *Shelf) vacant(ctx context.Context, path string) error {
	switch _, err := s.Backend.Stat(ctx, path); {
	case err == nil:
		return backend.ErrExists
	case !errors.Is(err, backend.ErrNotFound):
		return err
	}
	return nil
}

func (s *Shelf) copyAndRemove(ctx context.Context, from, to string) error {
	var err error
	if volume := s.Backend.Traits().Local; volume != nil {
		err = volume.Duplicate(ctx, from, to)
	} else {
		err = block.Copy(ctx, s.Backend, from, s.Backend, to, cid.Undef)
	}
	if err != nil {
		return err
	}
	return s.Backend.Remove(ctx, []string{from}, backend.NoSync)
}

func (s *Shelf) sameBytes(ctx context.Context, a, b string) (bool, error) {
	first, err := block.FingerprintOfFile(ctx, s.Backend, a)
	if err != nil {
		return false, err
	}
	second, err := block.FingerprintOfFile(ctx, s.Backend, b)
	return err == nil && first == second, err
}
