package disk

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"time"
)

// saveDelay is how long a writer may take to save its usage: 2 s for go-ds-flatfs.
const saveDelay = 3 * time.Second

// AbandonedTemps implements [backend.Local].
func (d *Disk) AbandonedTemps(context.Context) (paths []string, err error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	entries, err := d.entriesOf(tempFolder)
	for _, entry := range entries {
		if owner, _ := splitTempName(entry.Name); owner != "" {
			if _, live, _ := d.readSession(tempFolder + "/" + owner + "." + liveSuffix); live {
				continue
			}
		}
		paths = append(paths, tempFolder+"/"+entry.Name)
	}
	return paths, d.pathError("list", tempFolder, err)
}

// AuditUsage implements [backend.Local].
func (d *Disk) AuditUsage(ctx context.Context, count func() (least, most int64, err error)) (saved int64, wrong bool, err error) {
	if err := d.enter(); err != nil {
		return 0, false, err
	}
	defer d.leave()
	before := d.stampFolders(ctx)
	least, most, err := count()
	if err != nil {
		return 0, false, err
	}
	if saved, wrong = d.usageOutside(least, most, before); !wrong {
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
	saved, wrong = d.usageOutside(least, most, before)
	return saved, wrong && maps.Equal(before, d.stampFolders(ctx)), nil
}

type folderStamp struct{ changed, size int64 }

// stampFolders leaves out what it cannot read, which the count reports.
func (d *Disk) stampFolders(ctx context.Context) map[string]folderStamp {
	folders, _ := d.folders(ctx)
	stamps := make(map[string]folderStamp, len(folders))
	for _, folder := range folders {
		if info, err := d.fs.Stat(folder); err == nil {
			stamps[folder] = folderStamp{info.ModTime.UnixNano(), info.Size}
		}
	}
	return stamps
}

func (d *Disk) usageOutside(least, most int64, folders map[string]folderStamp) (saved int64, outside bool) {
	record := d.loadUsage()
	found, _ := d.findLeftovers()
	ours := record.Ours.Counted != 0 || record.Ours.Changed != 0
	switch {
	case record.Bytes == 0, len(found.deadSessions) > 0, ours && record.Accuracy != "initial-exact":
		return record.Bytes, false
	case !record.exact(): // go-ds-flatfs's
		for _, stamp := range folders {
			most += max(stamp.size, folderSize)
		}
		most += d.hiddenBytes()
		if record.Accuracy == "initial-approximate" || record.Accuracy == "initial-timed-out" { // from a sample
			least, most = least-least/10, most+most/10
		}
	}
	return record.Bytes, record.Bytes < least || record.Bytes > most
}

// folderSize is what a folder may have measured when go-ds-flatfs counted it.
const folderSize = 4 << 10

// hiddenBytes is what go-ds-flatfs counts in the root and we do not.
func (d *Disk) hiddenBytes() (total int64) {
	root, _ := d.fs.Stat(".")
	entries, _ := d.entriesOf(".")
	for _, entry := range entries {
		if visibleFolder(entry.Name) {
			continue
		}
		_ = filepath.WalkDir(d.Location(entry.Name), func(_ string, found fs.DirEntry, _ error) error {
			if found != nil {
				if info, err := found.Info(); err == nil {
					total += info.Size()
				}
			}
			return nil
		})
	}
	return total + root.Size + maxUsageFile
}
