package disk

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Write implements [backend.Backend]. A name appears either after its bytes
// are durable, or inside the dirty window, where recovery will check it.
func (d *Disk) Write(_ context.Context, writes []backend.Write, when backend.Durability) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.leave()
	if len(writes) == 1 && writes[0].IfExists == backend.Fail {
		return d.create(writes[0].Paths[0], writes[0].Data)
	}
	if err := d.beginSession(); err != nil {
		return d.pathError("write", tempFolder, err)
	}
	if err := d.limitPending(); err != nil {
		return err
	}
	if when == backend.Sync {
		d.flusher.expect()
		defer d.flusher.finished()
	}
	jobs := make([]job, len(writes))
	for i := range jobs {
		jobs[i] = job{Write: &writes[i], alone: len(writes) == 1}
	}
	sortByPlace(d, jobs, func(j job) string { return j.Paths[0] })
	if when == backend.Sync {
		sys.ExpectDescriptors(min(len(jobs), parkingLimit()))
	}
	err := d.runJobs(jobs, when)
	var changes []change
	for i := range jobs {
		d.releaseJob(&jobs[i])
		changes = append(changes, jobs[i].changed...)
	}
	return d.conclude(changes, when, err)
}

// conclude hands a call's changes to the flusher, also when the call failed.
func (d *Disk) conclude(changes []change, when backend.Durability, err error) error {
	if err != nil || when == backend.NoSync {
		if len(changes) > 0 {
			d.note(changes...)
		}
		return err
	}
	return d.flush(request{changes: changes, barrier: true})
}

func (d *Disk) runJobs(jobs []job, when backend.Durability) error {
	each := func(step func(*job) error) error {
		return parallel.Apart(len(jobs), workers(), func(i int) error {
			return d.writeError(jobs[i].Paths[0], step(&jobs[i]))
		})
	}
	if err := each(func(j *job) error { return d.prepare(j, when) }); err != nil {
		return err
	}
	var temps []*temp
	moreNames := false
	for i := range jobs {
		if jobs[i].temp != nil {
			temps = append(temps, jobs[i].temp)
		}
		moreNames = moreNames || len(jobs[i].Paths) > 1
	}
	if len(temps) > 0 {
		if err := d.flush(request{temps: temps}); err != nil {
			return err
		}
		if err := each(d.publishFlushed); err != nil {
			return err
		}
	}
	if moreNames {
		return each(d.addNames)
	}
	return nil
}

func (d *Disk) writeError(path string, err error) error {
	return d.pathError("write", path, d.blameDir(path, err))
}

func (d *Disk) create(path string, data []byte) error {
	t, err := d.flushedCopy(tempFolder, bytes.NewReader(data), false)
	if err != nil {
		return d.writeError(path, err)
	}
	defer t.release()
	err = d.addName(t, path)
	if errors.Is(err, fs.ErrExist) {
		// The winner may not have flushed the name yet, and our caller will rely on it.
		return errors.Join(d.pathError("create", path, backend.ErrExists), d.conclude([]change{{path: path}}, backend.Sync, nil))
	}
	return d.conclude([]change{{path: path}}, backend.Sync, d.writeError(path, err))
}
