package flatfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ipfs/go-datastore"

	casl "github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

const (
	// moveGroup is how many files share a flush before their old names go.
	moveGroup = 4096

	tempFolder = ".temp"
	// oldTempPrefix starts the names of the temporary files that early releases
	// of go-ds-flatfs left in shard folders.
	oldTempPrefix = "put-"
)

// Move moves everything from one FlatFS store into another, which may have a
// different shard function, and leaves the old folder empty. It reports progress
// to out, unless that is nil.
//
// A file loses its old name only once the new one is durable. After a failure or
// a power cut, Move can be run again, in either direction.
func Move(oldPath, newPath string, out io.Writer) (err error) {
	if sameFile(oldPath, newPath) {
		return fmt.Errorf("cannot move %s into itself", oldPath)
	}
	if out == nil {
		out = io.Discard
	}
	ctx := context.Background()
	m := mover{out: out}
	if m.from, err = openToMove(ctx, oldPath, true); err != nil {
		return err
	}
	if m.to, err = openToMove(ctx, newPath, false); err != nil {
		return errors.Join(err, m.from.Close())
	}
	if err := errors.Join(m.moveAll(ctx), m.to.Close(), m.from.Close()); err != nil {
		return err
	}
	if err := dismantle(oldPath); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "\rMoved %d files to %s\n", m.moved, newPath)
	return nil
}

func openToMove(ctx context.Context, path string, exclusive bool) (*casl.Store, error) {
	store, err := casl.OpenStore(ctx, path, casl.Options{Exclusive: exclusive, DescriptorWait: descriptorWait()})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if layout := store.Layout(); layout.Format != casl.FlatFS {
		_ = store.Close()
		return nil, fmt.Errorf("%s: %w: the store is %s, which is a job for `casl convert`", path, casl.ErrWrongLayout, layout)
	}
	return store, nil
}

type mover struct {
	from, to *casl.Store
	out      io.Writer
	// placed are the old paths of files that have their new names.
	placed []string
	moved  int
}

func (m *mover) moveAll(ctx context.Context) error {
	for page, err := range m.from.Backend().List(ctx, backend.ListOptions{}) {
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if entry.Type != backend.TypeFile {
				continue
			}
			if err := m.place(ctx, page.Path(entry)); err != nil {
				return err
			}
		}
		if len(m.placed) >= moveGroup {
			if err := m.dropOldNames(ctx); err != nil {
				return err
			}
		}
	}
	return m.dropOldNames(ctx)
}

// place gives a value, or a foreign file in the root, its name in the new store.
func (m *mover) place(ctx context.Context, path string) (err error) {
	target := path
	key, notAKey := m.from.Layout().Key(path)
	if notAKey == nil {
		if target, err = m.to.Layout().KeyPath(key); err != nil {
			return err
		}
	} else if strings.Contains(path, "/") || isBookkeeping(path) {
		return nil // left to dismantle
	}
	from, to := m.from.Backend(), m.to.Backend()
	err = to.Traits().Local.Link(ctx, from, path, target)
	if err != nil {
		switch _, statErr := to.Stat(ctx, target); {
		case errors.Is(statErr, backend.ErrNotFound): // another file system, or one without hard links
			err = m.copy(ctx, path, target)
		case statErr != nil:
		case sameFile(from.Location(path), to.Location(target)): // from an earlier try
			err = nil
		case notAKey != nil:
			err = fmt.Errorf("cannot move %s over %s: remove one of them", from.Location(path), to.Location(target))
		case m.wouldDamage(ctx, key):
			err = nil
		default:
			err = m.copy(ctx, path, target)
		}
	}
	if err == nil {
		m.placed = append(m.placed, path)
	}
	return err
}

// wouldDamage says that the old store's value is damaged and the new one's is not.
func (m *mover) wouldDamage(ctx context.Context, key datastore.Key) bool {
	if _, err := m.from.Datastore().Get(ctx, key); !errors.Is(err, casl.ErrCorrupt) {
		return false
	}
	_, err := m.to.Datastore().Get(ctx, key)
	return err == nil
}

// copy checks no hash, since a wrapper may have encrypted the value.
func (m *mover) copy(ctx context.Context, path, target string) error {
	file, err := m.from.Backend().Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	to := m.to.Backend()
	staged, err := to.Stage(ctx, file, true)
	if err != nil {
		return err
	}
	defer staged.Discard()
	return to.Write(ctx, []backend.Write{{Paths: []string{target}, Staged: staged, Unverifiable: true}}, backend.NoSync)
}

func (m *mover) dropOldNames(ctx context.Context) error {
	if err := m.to.Sync(ctx); err != nil {
		return err
	}
	if err := m.from.Backend().Remove(ctx, m.placed, backend.NoSync); err != nil {
		return err
	}
	m.moved += len(m.placed)
	m.placed = m.placed[:0]
	_, _ = fmt.Fprintf(m.out, "\rMoved %d files", m.moved)
	return nil
}

// dismantle removes what is left of an emptied store. SHARDING goes last, so a
// store in which something unknown turns up still opens.
func dismantle(root string) error {
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == SHARDING_FN || name == "lost+found":
		case name == tempFolder || isBookkeeping(name):
			err = os.RemoveAll(filepath.Join(root, name))
		default:
			err = removeShard(filepath.Join(root, name))
		}
		if err != nil {
			return err
		}
	}
	return os.Remove(filepath.Join(root, SHARDING_FN))
}

func removeShard(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !strings.HasPrefix(entry.Name(), oldTempPrefix) {
			return fmt.Errorf("%s is not part of the store; take it away and run the move again", path)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.Remove(folder)
}

func isBookkeeping(name string) bool {
	return name == SHARDING_FN || name == README_FN || name == usageFile
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
