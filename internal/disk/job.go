package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

const (
	// maxParked bounds the unnamed files that wait, open, for a flush.
	maxParked = 4096
	// Below this size, writing a value that turns out to exist costs little more than looking first.
	lookFirstSize = 32 << 10
)

func parkingLimit() int { return min(maxParked, sys.DescriptorLimit()/4) }

// writer is the state that Write calls share.
type writer struct {
	parked atomic.Int64
	// repeats is set while values keep turning out to exist.
	repeats atomic.Bool
}

// job is one value on its way to its first name.
type job struct {
	*backend.Write
	alone bool
	// temp must be flushed and then published; nil if nothing is left to do.
	temp     *temp
	parked   bool
	replaces bool
	// changed is what the flusher has yet to hear of.
	changed []change
}

// prepare finishes the job if it can, or else leaves a temp to be flushed.
func (d *Disk) prepare(j *job, when backend.Durability) error {
	lazy := when == backend.NoSync && j.Staged == nil
	if j.Staged != nil || len(j.Data) >= lookFirstSize || d.writer.repeats.Load() {
		if done, err := d.look(j); done || err != nil {
			return err
		}
	}
	if lazy && !j.replaces {
		if done, err := d.publishInWindow(j); done || err != nil {
			return err
		}
		if done, err := d.look(j); done || err != nil {
			return err
		}
	}
	if j.Staged != nil {
		j.temp = j.Staged.(stagedTemp).temp
		return nil
	}
	// Naming an unnamed file costs a flush of its link count, unless a group shares it.
	lone := j.alone && !d.traits.Logged && d.flusher.expected.Load() <= 1
	if !j.replaces && !lone {
		j.parked = d.writer.parked.Add(1) <= int64(parkingLimit())
		if !j.parked {
			d.writer.parked.Add(-1)
		}
	}
	return d.writeTemp(j, j.parked)
}

// look finishes the job if its file is there already, and notes one that differs.
func (d *Disk) look(j *job) (done bool, err error) {
	var state occupancy
	err = d.withValue(j, func(value *io.SectionReader) error {
		state, err = d.renew(j.Paths[0], value)
		return err
	})
	if repeat := state != vacant; repeat != d.writer.repeats.Load() {
		d.writer.repeats.Store(repeat)
	}
	if state == renewed {
		// Whoever wrote the file may not have flushed it.
		j.changed = append(j.changed, change{path: j.Paths[0], data: true})
	}
	if state == differs && j.IfExists == backend.FailIfDifferent {
		return false, backend.ErrExists
	}
	j.replaces = state == differs || state == unusable
	return state == renewed, err
}

func (d *Disk) writeTemp(j *job, unnamed bool) error {
	create, folder := d.createNamed, tempFolder
	if unnamed {
		create, folder = d.createUnnamed, folderOf(j.Paths[0])
	}
	t, err := create(folder)
	if err != nil {
		return err
	}
	j.temp = t
	return t.fillBytes(j.Data, j.Unverifiable)
}

// publishInWindow names the value without waiting for the drive. It declines
// if there is no window, if the name is taken, or if recovery could not check the file.
func (d *Disk) publishInWindow(j *job) (done bool, err error) {
	if j.Unverifiable && d.window.cannotSeal.Load() || !d.enterWindow(j.Unverifiable) {
		return false, nil
	}
	defer d.leaveWindow()
	defer d.releaseJob(j)
	if err := d.writeTemp(j, true); err != nil {
		return false, err
	}
	if j.temp.unprovable {
		d.window.cannotSeal.Store(true)
		return false, nil
	}
	switch err := d.addName(j.temp, j.Paths[0]); {
	case needsAnotherWay(err):
		return false, nil
	case err != nil:
		return false, err
	}
	d.note(change{path: j.Paths[0], size: j.temp.size, data: true})
	return true, nil
}

// needsAnotherWay says that a temp cannot have its name as it is: the name is
// taken or on another mount, or the system refuses to name an unnamed file.
func needsAnotherWay(err error) bool {
	return errors.Is(err, fs.ErrExist) || sys.CrossDevice(err) || errors.Is(err, errors.ErrUnsupported)
}

// publishFlushed names a value whose bytes are durable.
func (d *Disk) publishFlushed(j *job) (err error) {
	t, path := j.temp, j.Paths[0]
	if t == nil {
		return nil
	}
	defer d.releaseJob(j)
	if t.flushError != nil {
		return t.flushError
	}
	if t.name != "" { // an open file has heard of its own errors
		if err := d.readBack(t.name, path, !j.Unverifiable); err != nil {
			return err
		}
	}
	defer func() {
		if err == nil {
			j.changed = append(j.changed, change{path: path, linked: t.name == ""})
		}
	}()
	// Where times cannot be set, a value that was staged, perhaps long ago, is copied.
	if t.touch() == nil || j.Staged == nil {
		if j.replaces {
			err = d.replaceWith(t, path)
		} else {
			err = d.addName(t, path)
		}
		if !needsAnotherWay(err) {
			return err
		}
	}
	if done, err := d.look(j); done || err != nil {
		return err
	}
	return d.withValue(j, func(value *io.SectionReader) error { return d.rewrite(path, value, j.Unverifiable) })
}

// addNames gives the value at the job's first path its other names.
func (d *Disk) addNames(j *job) error {
	if len(j.Paths) == 1 {
		return nil
	}
	file, size, err := d.openFile(j.Paths[0])
	if err = d.blameDir(j.Paths[0], err); absent(err) {
		return nil // a Remove came after us
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for _, path := range j.Paths[1:] {
		value := io.NewSectionReader(file, 0, size)
		state, err := d.renew(path, value)
		if state == differs && j.IfExists == backend.FailIfDifferent {
			return backend.ErrExists
		}
		// A link has its file's time, which may be from early in a long batch.
		linked := err == nil && state == vacant && d.touch(j.Paths[0]) == nil && d.link(j.Paths[0], path, size) == nil
		if err == nil && state != renewed && !linked {
			err = d.rewrite(path, value, j.Unverifiable)
		}
		if err != nil {
			return d.writeError(path, err)
		}
		j.changed = append(j.changed, change{path: path, data: true})
	}
	return nil
}

func (d *Disk) withValue(j *job, use func(*io.SectionReader) error) error {
	if j.Staged == nil {
		return use(io.NewSectionReader(bytes.NewReader(j.Data), 0, int64(len(j.Data))))
	}
	staged := &stagedReader{temp: j.Staged.(stagedTemp).temp}
	defer staged.close()
	return use(io.NewSectionReader(staged, 0, staged.temp.size))
}

// stagedReader opens a staged value on first use: most are never read back.
type stagedReader struct {
	temp *temp
	file sys.File
}

func (r *stagedReader) ReadAt(p []byte, off int64) (n int, err error) {
	if r.file == nil {
		if r.file, err = r.temp.disk.fs.Open(r.temp.name); err != nil {
			return 0, err
		}
	}
	return r.file.ReadAt(p, off)
}

func (r *stagedReader) close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}

func (d *Disk) releaseJob(j *job) {
	if j.temp != nil && j.Staged == nil {
		j.temp.release()
	}
	if j.parked {
		d.writer.parked.Add(-1)
	}
	j.temp, j.parked = nil, false
}
