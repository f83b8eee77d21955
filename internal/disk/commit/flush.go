package commit

import (
	"strings"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// syncWorkers is how many fsyncs run at once, and so share a commit of the file system's log.
	syncWorkers = 32
	// maxDurableDirs covers next-to-last/3 twice over.
	maxDurableDirs = 64 << 10
)

// flush makes temps and changes durable, by one call for the whole file system
// where that is cheaper, and otherwise one for each file and directory.
func (c *Committer) flush(temps []*Temp, changes []Change) error {
	count := len(temps) + len(changes)
	if count == 0 {
		return nil
	}
	var bytes int64
	for _, t := range temps {
		bytes += t.Size
	}
	for _, change := range changes {
		bytes += change.Size
	}

	start := time.Now()
	p := plan{Committer: c, planned: map[string]bool{}, onRoot: map[string]bool{}}
	if c.tree.HasSyncfs && c.policy.allows(count, bytes) {
		var err error
		if p.syncedAll, err = c.syncAll(); err != nil {
			return err
		}
		c.policy.didSyncAll(count, bytes, time.Since(start))
	}
	for _, t := range temps {
		p.addTemp(t, len(temps) > 1)
	}
	for _, change := range changes {
		p.addChange(change)
	}
	err := p.run()
	if !p.syncedAll {
		c.policy.didSyncEach(time.Since(start))
	}
	return err
}

// plan is the flushes of single files and directories that one round needs.
type plan struct {
	*Committer
	// syncedAll says that the root's file system has been flushed whole.
	syncedAll   bool
	files, dirs []func() error
	planned     map[string]bool
	// newDirs are not yet among the durableDirs.
	newDirs []string
	onRoot  map[string]bool
}

// onRootDevice is false for a directory on another mount, and if that is unknown.
// It looks again in each round, because a drive can be mounted at any time.
func (p *plan) onRootDevice(dir string) bool {
	on, known := p.onRoot[dir]
	if !known {
		info, err := p.tree.Stat(dir)
		on = err == nil && info.Device == p.tree.Device
		p.onRoot[dir] = on
	}
	return on
}

func (p *plan) addTemp(t *Temp, several bool) {
	if p.syncedAll && p.onRootDevice(t.Dir) {
		return
	}
	if t.Name == "" && several {
		t.File.StartSync()
	}
	// A failure here is its own writer's only: nothing has been promised for the file yet.
	p.files = append(p.files, func() error {
		if t.Name == "" {
			t.flushErr = t.File.Sync()
		} else {
			t.flushErr = p.tree.SyncFile(t.Name)
		}
		return nil
	})
}

func (p *plan) addChange(change Change) {
	dir := tree.DirOf(change.Path)
	if p.syncedAll && p.onRootDevice(dir) {
		return
	}
	switch {
	case change.Scope == Unflushed:
		p.add(&p.files, change.Path, func(path string) error {
			if err := p.tree.SyncFile(path); err != nil {
				return err
			}
			return p.readBack(path, path, change.Hashed)
		})
	case change.Scope == File, change.Scope == LinkCount && (!p.tree.LogsLinks || !p.onRootDevice(dir)):
		p.add(&p.files, change.Path, p.tree.SyncFile)
	}
	if !p.planned[dir] && !p.durableDirs[dir] {
		p.newDirs = append(p.newDirs, dir)
		p.add(&p.dirs, ".", p.tree.SyncDir)
	}
	p.add(&p.dirs, dir, p.tree.SyncDir)
}

func (p *plan) add(steps *[]func() error, name string, sync func(name string) error) {
	if p.planned[name] {
		return
	}
	p.planned[name] = true
	*steps = append(*steps, func() error {
		err := sync(name)
		if tree.Absent(err) { // it was removed, unless its drive has gone
			dir, _, _ := strings.Cut(name, "/")
			return p.tree.CheckDir(dir)
		}
		return p.tree.PathError("sync", name, err)
	})
}

func (p *plan) run() error {
	if len(p.files)+len(p.dirs) == 0 {
		return nil
	}
	// An unflushed file may be removed before we reach it. Its name must then be
	// durably gone before the journal forgets it, so its directory comes after it.
	stages := [][]func() error{p.files, p.dirs}
	if !p.journal.Active() {
		stages = [][]func() error{append(p.files, p.dirs...)}
	}
	workers := max(1, min(syncWorkers, sys.DescriptorLimit()/8))
	for _, steps := range stages {
		if err := parallel.Each(len(steps), workers, func(i int) error { return steps[i]() }); err != nil {
			return err
		}
	}
	if err := p.tree.SyncDrive(); err != nil {
		return p.tree.PathError("sync", "", err)
	}
	if p.durableDirs == nil || len(p.durableDirs) > maxDurableDirs {
		p.durableDirs = map[string]bool{}
	}
	for _, dir := range p.newDirs {
		p.durableDirs[strings.Clone(dir)] = true
	}
	return nil
}
