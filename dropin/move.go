package flatfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"golang.org/x/sync/errgroup"

	casl "github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/kubohook"
)

const (
	// groupSize is how many files share a flush before their old names go.
	groupSize = 4096
	// moveWorkers is how many copies to another file system share a flush.
	moveWorkers = 32

	// oldTempPrefix starts the names of the temporary files that early releases
	// of go-ds-flatfs left in shard directories.
	oldTempPrefix = "put-"
)

// Move moves everything from one FlatFS store into another, which may have a
// different shard function, and leaves the old directory empty. It reports progress
// to out, unless that is nil. A file that has the name of a shard that the new store
// needs goes to that store's directory .quarantine.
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
	m := move{oldPath: oldPath, newPath: newPath, out: out}
	if m.from, err = openToMove(ctx, oldPath, true); err != nil {
		return err
	}
	if m.to, err = openToMove(ctx, newPath, false); err != nil {
		return errors.Join(err, m.from.Close())
	}
	m.mover.Backend = m.to.Backend()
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

type move struct {
	oldPath, newPath string
	from, to         *casl.Store
	mover            kubohook.Mover
	out              io.Writer
	moved            int
}

// moveAll moves the values, and the foreign files in the root. The rest is left to dismantle.
func (m *move) moveAll(ctx context.Context) error {
	var group []string
	for page, err := range m.from.Backend().List(ctx, backend.ListOptions{}) {
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			path := page.Path(entry)
			if _, notAKey := m.from.Layout().Key(path); entry.Type != backend.TypeFile || isBookkeeping(path) {
				continue
			} else if notAKey == nil {
				group = append(group, path)
			} else if page.Dir == "" {
				if err := m.moveGroup(ctx, []string{path}, m.placeForeign); err != nil {
					return err
				}
			}
		}
		if len(group) >= groupSize {
			if err := m.moveGroup(ctx, group, m.placeValue); err != nil {
				return err
			}
			group = group[:0]
		}
	}
	return m.moveGroup(ctx, group, m.placeValue)
}

// moveGroup gives files their names in the new store, and removes the old ones once those are durable.
func (m *move) moveGroup(ctx context.Context, paths []string, place func(ctx context.Context, path string) error) error {
	workers, placing := errgroup.WithContext(ctx)
	workers.SetLimit(moveWorkers)
	for _, path := range paths {
		workers.Go(func() error { return place(placing, path) })
	}
	if err := cmp.Or(workers.Wait(), m.to.Sync(ctx)); err != nil {
		return err
	}
	if err := m.from.Backend().Remove(ctx, paths, backend.NoSync); err != nil {
		return err
	}
	m.moved += len(paths)
	_, _ = fmt.Fprintf(m.out, "\rMoved %d files", m.moved)
	return nil
}

func (m *move) placeValue(ctx context.Context, path string) error {
	key, _ := m.from.Layout().Key(path)
	target, err := m.to.Layout().KeyPath(key)
	if err == nil {
		err = m.mover.Add(ctx, m.from.Backend(), path, target)
	}
	if !errors.Is(err, backend.ErrExists) {
		return err
	} else if same, err := m.alreadyPlaced(path, target); same || m.wouldDamage(ctx, key) {
		return err
	}
	return m.mover.Overwrite(ctx, m.from.Backend(), path, target, cid.Undef) // unchecked, since a wrapper may have encrypted it
}

// placeForeign refuses a name that is taken, since the mover would set aside even a shard.
func (m *move) placeForeign(ctx context.Context, name string) error {
	from, to := filepath.Join(m.oldPath, name), filepath.Join(m.newPath, name)
	if _, err := os.Lstat(to); errors.Is(err, os.ErrNotExist) {
		return m.mover.Add(ctx, m.from.Backend(), name, name)
	} else if err != nil {
		return err
	}
	if same, err := m.alreadyPlaced(name, name); same {
		return err
	}
	return fmt.Errorf("cannot move %s over %s: remove one of them", from, to)
}

// alreadyPlaced says whether both paths lead to one file, as after an earlier try. It
// fails if that is through a symbolic link or a mount, since the old name may be the only one.
func (m *move) alreadyPlaced(path, target string) (bool, error) {
	from, to := filepath.Join(m.oldPath, path), filepath.Join(m.newPath, target)
	same := sameFile(from, to)
	if same && (m.to.Backend().Traits().Local.IsLink(target) || sameFile(filepath.Dir(from), filepath.Dir(to))) {
		return true, fmt.Errorf("%s or its directory is a link to %s: remove the link", to, from)
	}
	return same, nil
}

// wouldDamage says that the old store's value is damaged and the new one's is not.
func (m *move) wouldDamage(ctx context.Context, key datastore.Key) bool {
	if _, err := m.from.Datastore().Get(ctx, key); !errors.Is(err, casl.ErrCorrupt) {
		return false
	}
	_, err := m.to.Datastore().Get(ctx, key)
	return err == nil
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
		case name == SHARDING_FN || name == backend.LostAndFound:
		case name == backend.TempDir || isBookkeeping(name):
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

func removeShard(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasPrefix(entry.Name(), oldTempPrefix) {
			return fmt.Errorf("%s is not part of the store; take it away and run the move again", path)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.Remove(dir)
}

func isBookkeeping(name string) bool {
	return name == SHARDING_FN || name == README_FN || name == backend.UsageFile
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
