package disk

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

const (
	// maxKnownFolders covers next-to-last/3 twice over.
	maxKnownFolders = 64 << 10
	// minSorted is how many steps it takes for their order to matter.
	minSorted = 32
)

// folderPlaces remembers where on the drives the folders are.
type folderPlaces struct {
	mu    sync.Mutex
	known map[string]sys.Info
}

// placeOf gives a folder's Device and Inode, if it can be looked at.
func (d *Disk) placeOf(folder string) (_ sys.Info, ok bool) {
	p := &d.places
	p.mu.Lock()
	defer p.mu.Unlock()
	if info, ok := p.known[folder]; ok {
		return info, true
	}
	info, err := d.fs.Stat(folder)
	if err != nil {
		return sys.Info{}, false
	}
	if p.known == nil || len(p.known) > maxKnownFolders {
		p.known = map[string]sys.Info{}
	}
	p.known[strings.Clone(folder)] = info
	return info, true
}

// elsewhere means on another mount, which SyncAll does not reach, or unknown.
func (d *Disk) elsewhere(folder string) bool {
	info, ok := d.placeOf(folder)
	return !ok || info.Device != d.traits.Device
}

// sortByPlace orders steps by where their folders are, for [parallel.Apart]. XFS
// locks an allocation group for each.
func sortByPlace[T any](d *Disk, steps []T, path func(T) string) {
	if len(steps) < minSorted || !d.traits.Native {
		return
	}
	type placed struct {
		inode uint64
		step  T
	}
	all := make([]placed, len(steps))
	for i, step := range steps {
		info, _ := d.placeOf(folderOf(path(step)))
		all[i] = placed{info.Inode, step}
	}
	slices.SortFunc(all, func(a, b placed) int { return cmp.Compare(a.inode, b.inode) })
	for i := range all {
		steps[i] = all[i].step
	}
}
