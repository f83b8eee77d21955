package disk

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// UsageFile holds the total size of the store's files, as go-ds-flatfs does.
const UsageFile = backend.UsageFile

const (
	usageTemp    = tempFolder + "/" + ownerPrefix + "usage"
	maxUsageFile = 4 << 10
	// recountWait is how long Usage waits for a count before it gives an estimate.
	recountWait = 2 * time.Second
)

// usage is this Disk's share of the total: what it changed since it last added
// to the usage file. Every process adds its own.
type usage struct {
	// gate is held shared around each change and its booking. It guards count.
	gate  sync.RWMutex
	count *recount
	delta atomic.Int64
	// began is when the first change in delta was made, in Unix nanoseconds, or 0.
	began atomic.Int64
	// wrote is set by the first change that succeeds. Until then the folder may be no store.
	wrote atomic.Bool

	mu sync.Mutex // makes the file and delta one figure; guards the rest
	// unsaved stands in for a usage file that cannot be written.
	unsaved *usageRecord
	// deadSessions are those that could not be cleared away, and that unsaved covers.
	deadSessions []string
	// restUntil keeps inconclusive counts of a busy store from running back to back.
	restUntil time.Time
}

// usageRecord is the usage file. go-ds-flatfs reads the first two fields and drops the third.
type usageRecord struct {
	Bytes    int64  `json:"diskUsage"`
	Accuracy string `json:"accuracy"`
	Ours     struct {
		// Exact repeats Bytes if that is exact, so an edit by anyone else shows.
		Exact *int64 `json:"exact,omitempty"`
		// Counted and Changed are when the last count and the last addition ended.
		Counted int64 `json:"counted,omitempty"`
		Changed int64 `json:"changed,omitempty"`
	} `json:"caslfs"`
}

// parseUsage takes anything unreadable for no figure.
func parseUsage(text []byte) usageRecord {
	var r usageRecord
	if json.Unmarshal(text, &r) != nil || r.Bytes < 0 {
		return usageRecord{}
	}
	return r
}

func (r *usageRecord) exact() bool { return r.Ours.Exact != nil && *r.Ours.Exact == r.Bytes }

func (r *usageRecord) set(bytes int64, exact bool) {
	r.Bytes, r.Accuracy, r.Ours.Exact = max(bytes, 0), "initial-approximate", nil
	if exact && bytes >= 0 {
		r.Accuracy, r.Ours.Exact = "initial-exact", &bytes
	}
}

// counted leaves out hidden files and folders, and the usage file itself.
func counted(path string) bool {
	return path[0] != '.' && path != UsageFile && !strings.Contains(path, "/.")
}

// account runs a step that, if it succeeds, changes the size at path by delta.
func (d *Disk) account(path string, delta int64, step func() error) error {
	if !counted(path) {
		return step()
	}
	u := &d.usage
	u.gate.RLock()
	defer u.gate.RUnlock()
	if u.began.Load() == 0 {
		u.began.CompareAndSwap(0, time.Now().UnixNano())
	}
	if err := step(); err != nil {
		return err
	}
	u.delta.Add(delta)
	if !u.wrote.Load() {
		u.wrote.Store(true)
	}
	if u.count != nil {
		u.count.changed(folderOf(path), delta)
	}
	return nil
}

// Usage implements [backend.Backend]. Other processes' last second may be missing.
func (d *Disk) Usage(ctx context.Context) (backend.Usage, error) {
	if err := d.enter(); err != nil {
		return backend.Usage{}, err
	}
	defer d.leave()
	found, err := d.adoptCrashes()
	if err != nil {
		return backend.Usage{}, err
	}
	now, resting := d.currentUsage(found.deadSessions)
	if now.Exact || resting {
		return now, nil
	}
	count := d.startRecount()
	waiting, cancel := context.WithTimeout(ctx, recountWait)
	defer cancel()
	switch err := d.await(waiting, count.done); {
	case err == nil && count.err == nil:
		now, _ = d.currentUsage(found.deadSessions)
	case err == nil && errors.Is(count.err, backend.ErrUnreachable):
		return backend.Usage{}, count.err
	case err == nil:
		log.Warnw("could not count the disk usage", "error", count.err)
		fallthrough
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		if now.Bytes <= 0 || now.Bytes == d.usage.delta.Load() { // there was no saved figure
			now.Bytes = count.estimate()
		}
	default:
		return backend.Usage{}, err
	}
	return now, nil
}

func (d *Disk) currentUsage(deadSessions []string) (now backend.Usage, resting bool) {
	u := &d.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if slices.Sort(deadSessions); !slices.Equal(deadSessions, u.deadSessions) {
		u.unsaved, u.deadSessions = nil, deadSessions
	}
	record, fileIsStale := new(d.loadUsage()), len(deadSessions) > 0
	if u.unsaved != nil && u.unsaved.Ours.Changed == record.Ours.Changed {
		record, fileIsStale = u.unsaved, false
	}
	began := u.began.Load()
	now.Exact = record.exact() && !fileIsStale && (began == 0 || began >= record.Ours.Counted)
	now.Bytes = max(record.Bytes+u.delta.Load(), 0)
	return now, time.Now().Before(u.restUntil)
}

func (d *Disk) loadUsage() usageRecord {
	text, _ := d.readFile(UsageFile, maxUsageFile)
	return parseUsage(text)
}

// storeUsage needs the temp lock. It does not flush: a power cut that takes the
// file's bytes leaves it unreadable, and the figure is counted again.
func (d *Disk) storeUsage(record usageRecord) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	_ = d.fs.Remove(usageTemp)
	file, err := d.fs.Create(usageTemp, d.fileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(append(text, '\n'), 0)
	if err = errors.Join(err, file.Close()); err == nil {
		err = d.fs.Replace(usageTemp, UsageFile)
	}
	if err != nil {
		_ = d.fs.Remove(usageTemp)
	}
	return err
}

// saveUsage adds this Disk's changes to the usage file.
func (d *Disk) saveUsage() error {
	u := &d.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.gate.Lock()
	if u.count != nil || u.began.Load() == 0 || !u.wrote.Load() { // a count saves them with its result
		u.gate.Unlock()
		return nil
	}
	delta, began := u.delta.Swap(0), u.began.Swap(0)
	u.gate.Unlock()

	err := d.withTempLock(func() error {
		record := d.loadUsage()
		if record.Bytes > 0 || record.exact() { // else 0, which makes go-ds-flatfs count too
			// A count that ended after our first change may include it.
			record.set(record.Bytes+delta, record.exact() && began >= record.Ours.Counted && u.unsaved == nil)
		}
		record.Ours.Changed = time.Now().UnixNano()
		return d.storeUsage(record)
	})
	if err != nil {
		u.delta.Add(delta)
		u.began.Store(began)
		return err
	}
	u.unsaved = nil
	return nil
}

// distrustUsage makes the next Usage count. It needs the temp lock.
func (d *Disk) distrustUsage() error {
	record := d.loadUsage()
	wasExact := record.exact()
	record.set(record.Bytes, false)
	record.Ours.Changed = time.Now().UnixNano()
	if d.storeUsage(record) == nil || !wasExact {
		return nil
	}
	return d.fs.Remove(UsageFile) // which a full disk allows
}
