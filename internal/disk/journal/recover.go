package journal

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs/backend"
)

// closeGrace is how long Close lets recovery run. The next opener takes up the rest.
const closeGrace = 2 * time.Second

// recovery starts passes, one at a time, and lets callers wait for them.
type recovery struct {
	verify atomic.Pointer[backend.VerifyFunc]
	doubts atomic.Pointer[doubts]
	pass   atomic.Pointer[pass] // the latest, if any

	mu sync.Mutex // lets one scan run at a time, and guards adopted
	// adopted has the crashes that the latest pass took on.
	adopted []crash
}

// StartRecovery allows Scan to recover, and runs it.
func (j *Journal) StartRecovery(verify backend.VerifyFunc) error {
	j.recovery.verify.Store(&verify)
	return j.Scan()
}

// Scan looks for writers that have died, and starts to recover from those that are new.
func (j *Journal) Scan() error { return j.adopt(false) }

// DeadWriters names the writers whose deaths the usage file has not been told of.
func (j *Journal) DeadWriters() (unreported []string, err error) {
	_, unreported, err = j.scan(false)
	return unreported, j.tree.PathError("read", backend.TempDir, err)
}

// adopt starts a pass if there is a new crash. With again it always does, and
// keeps the last pass's crashes if their windows have gone.
func (j *Journal) adopt(again bool) error {
	r := &j.recovery
	if r.verify.Load() == nil { // the directory may be no store, and is not ours to change
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	crashes, _, err := j.scan(!j.tree.ReadOnly)
	if err != nil {
		return j.tree.PathError("read", backend.TempDir, err)
	}
	now, news := wallClock(), false
	for i, c := range crashes {
		if at := slices.IndexFunc(r.adopted, func(old crash) bool { return old.owner == c.owner }); at >= 0 {
			crashes[i].Until = r.adopted[at].Until
			continue
		}
		news = true
		// What is written from now on is not the crash's. After a reboot the clock may be behind.
		if same, _ := compareBoots(c.Mount, j.tree.Mount); same && c.covers(now) {
			crashes[i].Until = now
		}
	}
	if news || again && len(crashes) > 0 {
		r.adopted = crashes
	}
	if news || again {
		j.startPass(r.adopted)
	}
	return nil
}

// startPass replaces the running pass, if any.
func (j *Journal) startPass(crashes []crash) {
	r := &j.recovery
	d := &doubts{crashes, j.loadProgress(crashes)}
	r.doubts.Store(d)
	if j.tree.ReadOnly {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &pass{Journal: j, doubts: d, cancel: cancel, noted: make(chan struct{}), done: make(chan struct{})}
	previous := r.pass.Swap(p)
	go func() {
		if previous != nil {
			previous.cancel()
			<-previous.done
		}
		p.run(ctx)
	}()
}

// await waits until the latest pass has reached a stage, and returns that pass.
func (j *Journal) await(ctx context.Context, stage func(*pass) <-chan struct{}) (*pass, error) {
	var reached *pass
	for p := j.recovery.pass.Load(); p != reached; p = j.recovery.pass.Load() {
		if err := j.tree.Await(ctx, stage(p)); err != nil {
			return nil, err
		}
		reached = p
	}
	return reached, nil
}

// AwaitInherited waits until the next barrier covers what killed writers left in
// the page cache. A caller may have read those blocks, and be about to pin them.
func (j *Journal) AwaitInherited(ctx context.Context) error {
	_, err := j.await(ctx, func(p *pass) <-chan struct{} { return p.noted })
	return err
}

// AwaitPass waits for the running pass, if any, whatever its result.
func (j *Journal) AwaitPass(ctx context.Context) error {
	_, err := j.await(ctx, func(p *pass) <-chan struct{} { return p.done })
	return err
}

// FinishRecovery waits for recovery, and tries again if some is left: the cause
// may be gone, as when a drive has been mounted.
func (j *Journal) FinishRecovery(ctx context.Context) error {
	if err := j.AwaitPass(ctx); err != nil || j.recovery.doubts.Load() == nil {
		return err
	}
	if err := j.adopt(true); err != nil {
		return err
	}
	p, err := j.await(ctx, func(p *pass) <-chan struct{} { return p.done })
	if err != nil || p == nil {
		return err
	}
	return p.err
}

// StopRecovery gives the running pass a little time, and then stops it.
func (j *Journal) StopRecovery() {
	if p := j.recovery.pass.Load(); p != nil {
		defer time.AfterFunc(closeGrace, p.cancel).Stop()
		<-p.done
	}
}
