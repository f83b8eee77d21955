package disk

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// abandonedAfter is when a temp file whose owner we cannot ask, such as stock
// Kubo, is taken for left behind.
const abandonedAfter = 24 * time.Hour

// crash is what a dead writer left for recovery.
type crash struct {
	span
	owner string
}

// leftovers is the state of the temp folder.
type leftovers struct {
	crashes []crash
	// deadSessions have not been accounted for in the usage file.
	deadSessions []string
	litter       []sys.Entry
}

func (d *Disk) entriesOf(folder string) (all []sys.Entry, err error) {
	err = d.fs.ReadDir(folder, func(entries []sys.Entry) error {
		all = append(all, entries...)
		return nil
	})
	if absent(err) {
		err = nil
	}
	return all, err
}

// splitTempName gives no owner for another program's file.
func splitTempName(name string) (owner, suffix string) {
	if strings.HasPrefix(name, ownerPrefix) {
		owner, suffix, _ = strings.Cut(name, ".")
	}
	return owner, suffix
}

func isSession(suffix string) bool {
	return suffix == liveSuffix || suffix == crashedSuffix || suffix == lostSuffix
}

func (c crash) path(suffix string) string { return tempFolder + "/" + c.owner + "." + suffix }

// reap clears up after dead writers, as far as it may write, and returns what
// they left. A session's window stays on disk until recovery has dealt with it.
func (d *Disk) reap() (leftovers, error) {
	found, err := d.findLeftovers()
	if err != nil || d.readOnly || len(found.deadSessions)+len(found.litter) == 0 {
		return found, err
	}
	// A session that is just beginning looks dead, so look again under the lock.
	cleared := found
	err = d.withTempLock(func() (err error) {
		if cleared, err = d.findLeftovers(); err != nil {
			return err
		}
		for _, entry := range cleared.litter {
			d.removeLitter(entry)
		}
		if len(cleared.deadSessions) == 0 {
			return nil
		}
		if err := d.distrustUsage(); err != nil {
			return err
		}
		for _, owner := range cleared.deadSessions {
			err = errors.Join(err, d.retire(owner, cleared.crashes))
		}
		return err
	})
	if err != nil {
		log.Debugw("could not clear the temp folder", "error", err)
		return found, nil
	}
	cleared.deadSessions = nil
	return cleared, nil
}

func (d *Disk) retire(owner string, crashes []crash) error {
	for _, c := range crashes {
		if c.owner == owner {
			return d.fs.Replace(c.path(liveSuffix), c.path(crashedSuffix))
		}
	}
	return d.fs.Remove(crash{owner: owner}.path(liveSuffix))
}

func (d *Disk) findLeftovers() (found leftovers, err error) {
	entries, err := d.entriesOf(tempFolder)
	if err != nil {
		return found, err
	}
	alive := map[string]bool{}
	for _, entry := range entries {
		owner, suffix := splitTempName(entry.Name)
		if !isSession(suffix) {
			continue
		}
		window, live, err := d.readSession(tempFolder + "/" + entry.Name)
		if absent(err) && suffix == liveSuffix { // another opener may just have retired it
			window, live, err = d.readSession(crash{owner: owner}.path(crashedSuffix))
			suffix = crashedSuffix
		}
		if absent(err) {
			continue
		} else if err != nil {
			return found, err
		}
		alive[owner] = live && suffix == liveSuffix
		switch {
		case alive[owner]:
			continue
		case suffix == liveSuffix:
			found.deadSessions = append(found.deadSessions, owner)
		case !window.open():
			found.litter = append(found.litter, entry)
		}
		if window.open() {
			found.crashes = append(found.crashes, crash{window, owner})
		}
	}
	for _, entry := range entries {
		owner, suffix := splitTempName(entry.Name)
		ours := owner != "" && !isSession(suffix)
		if ours && !alive[owner] || owner == "" && d.abandoned(tempFolder+"/"+entry.Name) {
			found.litter = append(found.litter, entry)
		}
	}
	return found, nil
}

func (d *Disk) readSession(path string) (window span, live bool, err error) {
	file, _, err := d.openFile(path)
	if err != nil {
		return span{}, false, err
	}
	defer func() { _ = file.Close() }()
	switch err := file.Lock(sys.TryShared); {
	case errors.Is(err, sys.ErrLocked):
		live = true
	case errors.Is(err, errors.ErrUnsupported):
		live = !d.abandoned(path)
	case err != nil:
		return span{}, false, err
	}
	record := make([]byte, recordSize)
	n, err := file.ReadAt(record, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return span{}, false, err
	}
	info, err := file.Stat()
	if window = parseSpan(record[:n]); window.Inode != info.Inode {
		window = span{}
	}
	if strings.HasSuffix(path, lostSuffix) {
		window.Mount = ""
	}
	return window, live, err
}

func (d *Disk) abandoned(path string) bool {
	info, err := d.fs.Stat(path)
	return err == nil && time.Since(info.ModTime) > abandonedAfter
}

// removeLitter removes a file, or one of stock Kubo's batch folders.
func (d *Disk) removeLitter(entry sys.Entry) {
	path := tempFolder + "/" + entry.Name
	if entry.Type != sys.Dir {
		_ = d.fs.Remove(path)
		return
	}
	inside, _ := d.entriesOf(path)
	for _, e := range inside {
		_ = d.fs.Remove(path + "/" + e.Name)
	}
	_ = d.fs.RemoveDir(path)
}
