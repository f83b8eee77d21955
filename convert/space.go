package convert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/caslfs/flatfs/backend"
)

// ErrNoSpace reports a conversion that was not begun, as it would fill a file system.
var ErrNoSpace = errors.New("not enough space")

const (
	// spareBytes and spareInodes are for the markers, the codec files, the
	// temporary files and Kubo's config.
	spareBytes  = 256 << 10
	spareInodes = 32
	// entryOverhead is what a directory takes for an entry, beside the name.
	entryOverhead = 12
	// maxUnit is a limit because NFS and ZFS report the size of a transfer or a record instead.
	maxUnit = 4 << 10
)

// dirSpace is a directory's file system, and the entries that the directory will gain.
type dirSpace struct {
	backend.Space
	exists     bool
	entryBytes int64
}

// dirSpaces has the directories of one back end, each of which is measured once.
type dirSpaces map[string]*dirSpace

func (s dirSpaces) of(ctx context.Context, b backend.Backend, dir string) (*dirSpace, error) {
	local := b.Traits().Local
	if local == nil {
		return nil, errors.ErrUnsupported
	} else if s[dir] != nil {
		return s[dir], nil
	}
	space, err := local.Space(ctx, dir)
	exists := err == nil
	if errors.Is(err, fs.ErrNotExist) {
		space, err = local.Space(ctx, ".")
	}
	if err != nil {
		return nil, err
	}
	s[dir] = &dirSpace{Space: space, exists: exists}
	return s[dir], nil
}

// need is what a conversion takes from one file system.
type need struct {
	backend.Space
	// dir is one of its directories, for messages.
	dir string
	// The copies are negative if more leave the file system than arrive.
	copyBytes, copies int64
	bytes, inodes     int64
}

// estimate adds up what a conversion needs. The old directories give nothing back:
// they stay until the end, so that an undo needs no space.
type estimate struct {
	job            *job
	mu             sync.Mutex // guards the rest
	source, target dirSpaces
	needs          map[uint64]*need
}

// checkSpace refuses a conversion that would not fit. Where the system gives no
// figures, or others take the space meanwhile, [Undo] is the remedy.
func (j *job) checkSpace(ctx context.Context) error {
	if j.resumed {
		return nil
	}
	e := estimate{job: j, source: dirSpaces{}, target: dirSpaces{}, needs: map[uint64]*need{}}
	root, err := e.target.of(ctx, j.target, ".")
	if err == nil {
		err = j.walk(ctx, "measure", 0, e.add)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	for dir, d := range e.target {
		if !d.exists {
			root.entryBytes += int64(len(dir) + entryOverhead)
		}
	}
	for dir, d := range e.target {
		e.on(d, dir).addDir(d)
	}
	e.on(root, ".").bytes += j.plan.size() + spareBytes
	e.on(root, ".").inodes += spareInodes
	for _, n := range e.needs {
		if err := n.check(); err != nil {
			return fmt.Errorf("%s: %w; nothing was converted", j.target.Location(n.dir), err)
		}
	}
	return nil
}

func (e *estimate) on(d *dirSpace, dir string) *need {
	if e.needs[d.Device] == nil {
		e.needs[d.Device] = &need{Space: d.Space, dir: dir}
	}
	if dir == "." {
		e.needs[d.Device].dir = dir
	}
	return e.needs[d.Device]
}

func (e *estimate) add(ctx context.Context, f *file) error {
	for _, name := range f.names {
		if err := e.addName(ctx, f, name); err != nil && !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (e *estimate) addName(ctx context.Context, f *file, name string) error {
	j := e.job
	from, to, err := e.dirsOf(ctx, f.path, name)
	if err != nil {
		return err
	}
	if to.exists {
		if _, err := j.target.Stat(ctx, name); err == nil {
			return nil
		}
	}
	inPlace := j.plan.inPlace()
	copied := from == nil || from.Device != to.Device || from.Owner != to.Owner || inPlace && j.source.Traits().Local.IsLink(f.path)
	if copied && f.info == nil {
		info, err := j.source.Stat(ctx, f.path)
		if err != nil {
			return err
		}
		f.info = &info
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	to.entryBytes += int64(len(path.Base(name)) + entryOverhead)
	if copied {
		e.on(to, path.Dir(name)).addCopies(1, f.info.Size)
	}
	if copied && inPlace && from.Device != to.Device && name == f.names[0] {
		e.on(from, path.Dir(f.path)).addCopies(-1, f.info.Size)
	}
	return nil
}

// dirsOf gives no from for a source that is not on a file system that we can measure.
func (e *estimate) dirsOf(ctx context.Context, oldPath, newPath string) (from, to *dirSpace, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if from, err = e.source.of(ctx, e.job.source, path.Dir(oldPath)); err == nil || errors.Is(err, errors.ErrUnsupported) {
		to, err = e.target.of(ctx, e.job.target, path.Dir(newPath))
	}
	return from, to, err
}

func (n *need) inUnits(size int64) int64 {
	unit := min(n.Unit, maxUnit)
	return (size + unit - 1) / unit * unit
}

func (n *need) addCopies(count, size int64) {
	n.copies += count
	n.copyBytes += count * n.inUnits(size)
}

// addDir allows for ext4, where a directory of several blocks has an index, and may be half full.
func (n *need) addDir(d *dirSpace) {
	switch {
	case d.exists:
		n.bytes += 2 * d.entryBytes
	case n.inUnits(d.entryBytes) == n.inUnits(1):
		n.bytes, n.inodes = n.bytes+n.inUnits(1), n.inodes+1
	default:
		n.bytes, n.inodes = n.bytes+n.inUnits(1)+n.inUnits(2*d.entryBytes), n.inodes+1
	}
}

func (n *need) check() error {
	if bytes := n.bytes + max(n.copyBytes, 0); bytes > n.Bytes {
		return fmt.Errorf("%w: the conversion needs about %s, and %s is free",
			ErrNoSpace, humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(max(n.Bytes, 0))))
	}
	if inodes := n.inodes + max(n.copies, 0); inodes > n.Inodes {
		return fmt.Errorf("%w: the conversion needs about %d inodes, and %d are free", ErrNoSpace, inodes, n.Inodes)
	}
	return nil
}
