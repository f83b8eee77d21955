package usage

import (
	"context"
	"encoding/json"
	"time"

	"github.com/caslfs/flatfs/backend"
)

const (
	tempFile    = backend.TempDir + "/caslfs-usage"
	maxFileSize = 4 << 10
)

// The values of record.Accuracy, which go-ds-flatfs defines.
const (
	accuracyExact       = "initial-exact"
	accuracyApproximate = "initial-approximate"
	accuracyTimedOut    = "initial-timed-out"
)

// record is the usage file. go-ds-flatfs reads the first two fields and drops the third.
type record struct {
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

// parse takes anything unreadable for no figure.
func parse(text []byte) record {
	var r record
	if json.Unmarshal(text, &r) != nil || r.Bytes < 0 {
		return record{}
	}
	return r
}

func (r *record) exact() bool { return r.Ours.Exact != nil && *r.Ours.Exact == r.Bytes }

func (r *record) set(bytes int64, exact bool) {
	r.Bytes, r.Accuracy, r.Ours.Exact = max(bytes, 0), accuracyApproximate, nil
	if exact && bytes >= 0 {
		r.Accuracy, r.Ours.Exact = accuracyExact, &bytes
	}
}

func (u *Counter) load() record {
	text, _ := u.tree.ReadFile(backend.UsageFile, maxFileSize)
	return parse(text)
}

// store needs the lock. It does not flush: a power cut that takes the file's bytes
// leaves it unreadable, and the figure is counted again.
func (u *Counter) store(r record) error {
	text, err := json.Marshal(r)
	if err == nil {
		err = u.tree.WriteFile(tempFile, append(text, '\n'))
	}
	if err == nil {
		err = u.tree.Replace(tempFile, backend.UsageFile)
	}
	if err != nil {
		_ = u.tree.Remove(tempFile)
	}
	return err
}

func (u *Counter) withLock(wait time.Duration, step func() error) error {
	if u.tree.ReadOnly {
		return backend.ErrReadOnly
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return u.tree.WithLock(ctx, backend.UsageFile, step)
}
