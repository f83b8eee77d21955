package usage

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// saveDelay is how long a writer may take to save its usage: 2 s for go-ds-flatfs.
const saveDelay = 3 * time.Second

// Audit is [backend.Local.AuditUsage].
func (u *Counter) Audit(ctx context.Context, count func() (least, most int64, err error)) (saved int64, wrong bool, err error) {
	before := u.stampDirs(ctx)
	least, most, err := count()
	if err != nil {
		return 0, false, err
	}
	if saved, wrong = u.outside(least, most, before); !wrong {
		return saved, false, nil
	}
	// A writer may have changes that it has yet to save.
	var newest time.Time
	for _, stamp := range before {
		if changed := time.Unix(0, stamp.changed); changed.After(newest) {
			newest = changed
		}
	}
	select {
	case <-time.After(min(time.Until(newest.Add(saveDelay)), saveDelay)):
	case <-ctx.Done():
		return saved, false, ctx.Err()
	}
	saved, wrong = u.outside(least, most, before)
	return saved, wrong && maps.Equal(before, u.stampDirs(ctx)), nil
}

type dirStamp struct{ changed, size int64 }

// stampDirs leaves out what it cannot read, which the count reports.
func (u *Counter) stampDirs(ctx context.Context) map[string]dirStamp {
	dirs, _ := u.env.Dirs(ctx)
	stamps := make(map[string]dirStamp, len(dirs))
	for _, dir := range dirs {
		if info, err := u.tree.Stat(dir); err == nil {
			stamps[dir] = dirStamp{info.ModTime.UnixNano(), info.Size}
		}
	}
	return stamps
}

func (u *Counter) outside(least, most int64, dirs map[string]dirStamp) (saved int64, wrong bool) {
	r := u.load()
	dead, _ := u.env.DeadWriters()
	ours := r.Ours.Counted != 0 || r.Ours.Changed != 0
	switch {
	case r.Bytes == 0, len(dead) > 0, ours && r.Accuracy != accuracyExact:
		return r.Bytes, false
	case !r.exact(): // go-ds-flatfs's
		for _, stamp := range dirs {
			most += max(stamp.size, dirSize)
		}
		most += u.hiddenBytes()
		if r.Accuracy == accuracyApproximate || r.Accuracy == accuracyTimedOut { // from a sample
			least, most = least-least/10, most+most/10
		}
	}
	return r.Bytes, r.Bytes < least || r.Bytes > most
}

// dirSize is what a directory may have measured when go-ds-flatfs counted it.
const dirSize = 4 << 10

// hiddenBytes is what go-ds-flatfs counts in the root and we do not.
func (u *Counter) hiddenBytes() (total int64) {
	root, _ := u.tree.Stat(".")
	entries, _ := u.tree.Entries(".")
	for _, entry := range entries {
		if backend.Visible(entry.Name) {
			continue
		}
		_ = filepath.WalkDir(u.tree.Location(entry.Name), func(_ string, found fs.DirEntry, _ error) error {
			if found != nil {
				if info, err := found.Info(); err == nil {
					total += info.Size()
				}
			}
			return nil
		})
	}
	return total + root.Size + maxFileSize
}
