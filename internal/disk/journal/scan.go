package journal

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/logs"
)

// abandonedAfter is when a temp file whose owner we cannot ask, such as stock
// Kubo, is taken for left behind.
const abandonedAfter = 24 * time.Hour

// crash is the window of a dead writer.
type crash struct {
	record
	owner string
}

// scan looks through the temp directory for dead writers. It returns their windows,
// and the owners whose deaths the usage file has not been told of. With tidy, it
// clears away all that recovery does not need.
func (j *Journal) scan(tidy bool) (crashes []crash, unreported []string, err error) {
	entries, err := j.tree.Entries(backend.TempDir)
	if err != nil {
		return nil, nil, err
	}
	var owners []string
	for _, entry := range entries {
		if owner, _ := splitName(entry.Name); owner != "" && !j.session.owns(owner) {
			owners = append(owners, owner)
		}
	}
	slices.Sort(owners)
	finished := map[string]bool{} // the dead owners, and whether they left no window
	for _, owner := range slices.Compact(owners) {
		window, state, err := j.inspect(owner, tidy)
		if err != nil {
			return nil, nil, err
		} else if state == alive {
			continue
		}
		if state == diedUnreported {
			unreported = append(unreported, owner)
		}
		if finished[owner] = !window.open(); window.open() {
			crashes = append(crashes, crash{window, owner})
		}
	}
	for _, entry := range entries {
		if tidy && j.isGarbage(entry.Name, finished, len(crashes) > 0) {
			j.removeEntry(entry)
		}
	}
	return crashes, unreported, nil
}

func (j *Journal) isGarbage(name string, finished map[string]bool, recovering bool) bool {
	path := backend.TempDir + "/" + name
	owner, suffix := splitName(name)
	windowless, dead := finished[owner]
	switch {
	case path == progressFile:
		return !recovering
	case owner == "":
		return j.abandoned(path)
	case suffix == liveSuffix: // inspect removes these
		return false
	case suffix == crashedSuffix, suffix == lostSuffix:
		return windowless
	}
	return dead
}

type ownerState uint8

const (
	alive ownerState = iota
	diedUnreported
	died
)

// inspect finds an owner's session file. It tries the names in the order in which
// the file gets them, so that another process's rename cannot hide it.
func (j *Journal) inspect(owner string, tidy bool) (record, ownerState, error) {
	window, state, err := j.inspectLive(owner, tidy)
	for _, suffix := range []string{crashedSuffix, lostSuffix} {
		if !tree.Absent(err) {
			break
		}
		var file sys.File
		if file, _, err = j.tree.OpenFile(ownedPath(owner, suffix)); err == nil {
			window, err = j.readRecord(file, ownedPath(owner, suffix))
			_ = file.Close()
		}
		if state = died; suffix == lostSuffix {
			window.Mount = ""
		}
	}
	if tree.Absent(err) {
		return record{}, died, nil
	}
	return window, state, err
}

// inspectLive looks at a session file that has its first name. With tidy it retires
// a dead one: it tells the usage file, and renames the file or, with no window, removes it.
func (j *Journal) inspectLive(owner string, tidy bool) (window record, state ownerState, err error) {
	path := ownedPath(owner, liveSuffix)
	file, _, err := j.tree.OpenFile(path)
	if err != nil {
		return record{}, alive, err
	}
	switch err = file.TryLock(sys.Shared); {
	case errors.Is(err, sys.ErrLocked), errors.Is(err, errors.ErrUnsupported) && !j.abandoned(path):
		_ = file.Close()
		return record{}, alive, nil
	case err == nil, errors.Is(err, errors.ErrUnsupported):
		window, err = j.readRecord(file, path)
	}
	if err != nil || !tidy {
		_ = file.Close()
		return window, diedUnreported, err
	}
	err = closeAfter(file, func() error {
		if err := j.env.InvalidateUsage(); err != nil {
			return err
		}
		if window.open() {
			return j.tree.Replace(path, ownedPath(owner, crashedSuffix))
		}
		return j.tree.Remove(path)
	})
	if err != nil && !tree.Absent(err) {
		logs.Get().Debug("could not retire a dead writer's session", "error", err)
		return window, diedUnreported, nil
	}
	return window, died, nil
}

// readRecord fails as absent if the file has lost its name since it was opened.
func (j *Journal) readRecord(file sys.File, path string) (record, error) {
	text := make([]byte, recordSize)
	n, err := file.ReadAt(text, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return record{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return record{}, err
	}
	born, err := j.tree.Born(path)
	window := parseRecord(text[:n])
	// In a copy of the store every file is newly created, and the window says nothing.
	// A new inode number alone shows no copy, since some file systems make them up at
	// each mount. But a session file is older than its window, and a copy is not.
	if err != nil || window.Inode != info.Inode && born.After(window.Since) {
		return record{}, err
	}
	return window, nil
}

func (j *Journal) abandoned(path string) bool {
	info, err := j.tree.Stat(path)
	return err == nil && time.Since(info.ModTime) > abandonedAfter
}

// removeEntry removes a file of the temp directory, or one of stock Kubo's batch directories.
func (j *Journal) removeEntry(entry sys.Entry) {
	path := backend.TempDir + "/" + entry.Name
	if entry.Type != sys.Dir {
		_ = j.tree.Remove(path)
		return
	}
	inside, _ := j.tree.Entries(path)
	for _, e := range inside {
		_ = j.tree.Remove(path + "/" + e.Name)
	}
	_ = j.tree.RemoveDir(path)
}

// AbandonedTemps lists the entries of the temp directory that no writer is known to be
// using, and that recovery does not need.
func (j *Journal) AbandonedTemps() (paths []string, err error) {
	entries, err := j.tree.Entries(backend.TempDir)
	for _, entry := range entries {
		path := backend.TempDir + "/" + entry.Name
		needed := path == progressFile // scan removes it with the last window
		if owner, suffix := splitName(entry.Name); owner != "" {
			window, state, err := j.inspect(owner, false)
			if err != nil {
				return nil, j.tree.PathError("read", path, err)
			}
			isSession := suffix == liveSuffix || suffix == crashedSuffix || suffix == lostSuffix
			needed = state == alive || isSession && window.open()
		}
		if !needed {
			paths = append(paths, path)
		}
	}
	return paths, j.tree.PathError("list", backend.TempDir, err)
}
