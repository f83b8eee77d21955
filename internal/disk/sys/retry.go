package sys

import (
	"io"
	"io/fs"
	"time"
)

// RetryOnEMFILE waits up to limit for a shortage of descriptors to pass. Kubo's
// `repo verify --drop` deletes a block on any read error, so one must not be
// reported lightly.
func RetryOnEMFILE(inner FS, limit time.Duration) FS { return retrying{inner, limit} }

type retrying struct {
	FS
	limit time.Duration
}

func (p retrying) retry(call func() error) error {
	var waited time.Duration
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := call()
		if err == nil || !OutOfDescriptors(err) || waited >= p.limit {
			return err
		}
		time.Sleep(pause)
		waited += pause
	}
}

func retryFor[T any](p retrying, call func() (T, error)) (result T, err error) {
	err = p.retry(func() error {
		result, err = call()
		return err
	})
	return result, err
}

func (p retrying) Open(name string) (File, error) {
	return retryFor(p, func() (File, error) { return p.FS.Open(name) })
}

func (p retrying) Create(name string, mode fs.FileMode) (File, error) {
	return retryFor(p, func() (File, error) { return p.FS.Create(name, mode) })
}

func (p retrying) CreateUnnamed(dir string, mode fs.FileMode) (File, error) {
	return retryFor(p, func() (File, error) { return p.FS.CreateUnnamed(dir, mode) })
}

func (p retrying) TryLockDir(name string, mode LockMode) (io.Closer, error) {
	return retryFor(p, func() (io.Closer, error) { return p.FS.TryLockDir(name, mode) })
}

func (p retrying) ReadDir(name string, visit func([]Entry) error) error {
	var (
		started bool
		late    error // from after the first entries, which must not be visited twice
	)
	err := p.retry(func() error {
		err := p.FS.ReadDir(name, func(entries []Entry) error {
			started = true
			return visit(entries)
		})
		if started {
			late, err = err, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return late
}

func (p retrying) SyncFile(name string) error {
	return p.retry(func() error { return p.FS.SyncFile(name) })
}

func (p retrying) SyncDir(name string) error {
	return p.retry(func() error { return p.FS.SyncDir(name) })
}

func (p retrying) SyncDrive() error { return p.retry(p.FS.SyncDrive) }
