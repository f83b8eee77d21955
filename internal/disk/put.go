package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/sys"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// A put takes these steps, in the order of this file.
//
//  1. begin ends it early in the two common cases: the file is there already, or
//     the value may be named unflushed, inside the dirty window. Otherwise it
//     leaves a temp file.
//  2. The temp files of all the call's puts are flushed together.
//  3. nameFlushed gives each its name.
//  4. addOtherNames links any further names to it.

const (
	// maxOpenTemps bounds the unnamed files that wait, open, for a flush.
	maxOpenTemps = 4096
	// Below this size, writing a value that turns out to exist costs little more than looking first.
	lookFirstSize = 32 << 10
)

// writer is the state that puts share.
type writer struct {
	openTemps atomic.Int64
	// repeats is set while values keep turning out to exist.
	repeats atomic.Bool
	// noChecksums is set once the file system has refused a checksum attribute.
	noChecksums atomic.Bool
	spares      spares
}

// put is one value on its way to its names.
type put struct {
	*backend.Write
	disk       *Disk
	durability backend.Durability
	// alone says that it is its call's only put.
	alone bool

	// temp must be flushed and then named; nil if nothing is left to do.
	temp *temp
	// keptOpen says that it counts among the openTemps.
	keptOpen bool
	// replaces says that its first name is taken, by a file that must go.
	replaces bool
	// changed is what the Committer has yet to hear of.
	changed []commit.Change
}

func (p *put) begin(ctx context.Context) error {
	d := p.disk
	if p.Staged != nil || len(p.Data) >= lookFirstSize || d.writer.repeats.Load() {
		if done, err := p.renewExisting(ctx); done || err != nil {
			return err
		}
	}
	if p.Staged != nil {
		p.temp = p.Staged.(stagedTemp).temp
		return nil
	}
	if p.durability == backend.NoSync && !p.replaces {
		if done, err := p.nameUnflushed(); done || err != nil {
			return err
		}
		if done, err := p.renewExisting(ctx); done || err != nil {
			return err
		}
	}
	// Naming an unnamed file costs a flush of its link count, unless a group shares that.
	if !p.replaces && (!p.alone || d.tree.LogsLinks || d.commits.Shared()) {
		if p.keptOpen = d.writer.openTemps.Add(1) <= int64(min(maxOpenTemps, sys.DescriptorLimit()/4)); !p.keptOpen {
			d.writer.openTemps.Add(-1)
		}
	}
	var err error
	if p.keptOpen {
		p.temp, err = d.createUnnamed(tree.DirOf(p.Paths[0]))
	} else {
		p.temp, err = d.createNamed(backend.TempDir)
	}
	if err != nil {
		return err
	}
	return p.temp.fillBytes(p.Data, p.Unverifiable)
}

// renewExisting ends the put if its file is there already, and notes one that is in the way.
func (p *put) renewExisting(ctx context.Context) (done bool, err error) {
	value := p.value()
	defer value.close()
	found, err := p.disk.renew(ctx, p.Paths[0], value.SectionReader)
	if repeat := found != vacant; repeat != p.disk.writer.repeats.Load() {
		p.disk.writer.repeats.Store(repeat)
	}
	if found == renewed { // whoever wrote the file may not have flushed it
		p.changed = append(p.changed, commit.Change{Path: p.Paths[0], Scope: commit.File})
	}
	if found == differs && p.IfExists == backend.FailIfDifferent {
		return false, backend.ErrExists
	}
	p.replaces = found == differs || found == unusable
	return found == renewed, err
}

// nameUnflushed names the value without waiting for the drive. It declines if there
// is no window, if the name is taken, or if recovery could not check the file.
func (p *put) nameUnflushed() (done bool, err error) {
	d, path := p.disk, p.Paths[0]
	if p.Unverifiable && d.writer.noChecksums.Load() {
		return false, nil
	}
	epoch, ok := d.journal.Enter(!p.Unverifiable)
	if !ok {
		return false, nil
	}
	defer d.journal.Leave()

	var t *temp
	if p.alone { // a batch keeps all cores busy by itself
		t = d.takeSpare(tree.DirOf(path), epoch)
	}
	if t == nil {
		if t, err = d.createUnnamed(tree.DirOf(path)); err != nil {
			return false, err
		}
	}
	defer t.release()
	if err := t.fillBytes(p.Data, p.Unverifiable); err != nil {
		return false, err
	}
	if t.lacksChecksum {
		d.writer.noChecksums.Store(true)
		return false, nil
	}
	if err := d.addName(t, path); needsAnotherWay(err) {
		d.writer.spares.disabled.CompareAndSwap(false, sys.CrossDevice(err))
		return false, nil
	} else if err != nil {
		return false, err
	}
	d.commits.Note(commit.Change{Path: path, Scope: commit.Unflushed, Size: t.Size, Hashed: true})
	return true, nil
}

// needsAnotherWay says that a temp cannot have its name as it is: the name is
// taken or on another mount, or the system refuses to name an unnamed file.
func needsAnotherWay(err error) bool {
	return errors.Is(err, fs.ErrExist) || sys.CrossDevice(err) || errors.Is(err, errors.ErrUnsupported)
}

// nameFlushed names a value whose bytes are durable.
func (p *put) nameFlushed(ctx context.Context) (err error) {
	d, t, path := p.disk, p.temp, p.Paths[0]
	if t == nil {
		return nil
	}
	defer p.release()
	if err := d.commits.CheckTemp(&t.Temp, path, !p.Unverifiable); err != nil {
		return err
	}
	change := commit.Change{Path: path}
	if t.Name == "" {
		change.Scope = commit.LinkCount
	}
	defer func() {
		if err == nil {
			p.changed = append(p.changed, change)
		}
	}()
	// Where times cannot be set, a value that was staged, perhaps long ago, is copied.
	if t.touch() == nil || p.Staged == nil {
		if p.replaces {
			err = d.replaceWith(ctx, t, path)
		} else {
			err = d.addName(t, path)
		}
		if !needsAnotherWay(err) {
			return err
		}
	}
	if done, err := p.renewExisting(ctx); done || err != nil {
		return err
	}
	value := p.value()
	defer value.close()
	return d.rewrite(ctx, path, value.SectionReader, p.Unverifiable)
}

// addOtherNames gives the value at the first path its other names.
func (p *put) addOtherNames(ctx context.Context) error {
	d, first := p.disk, p.Paths[0]
	if len(p.Paths) == 1 {
		return nil
	}
	file, size, err := d.tree.OpenFile(first)
	if err = d.tree.ConfirmAbsence(first, err); tree.Absent(err) {
		return nil // a Remove came after us
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for _, path := range p.Paths[1:] {
		value := io.NewSectionReader(file, 0, size)
		found, err := d.renew(ctx, path, value)
		if found == differs && p.IfExists == backend.FailIfDifferent {
			return backend.ErrExists
		}
		// A link has its file's time, which may be from early in a long batch.
		linked := err == nil && found == vacant && d.touch(ctx, first) == nil && d.link(first, path, size) == nil
		if err == nil && found != renewed && !linked {
			err = d.rewrite(ctx, path, value, p.Unverifiable)
		}
		if err != nil {
			return d.writeError(path, err)
		}
		p.changed = append(p.changed, commit.Change{Path: path, Scope: commit.File})
	}
	return nil
}

func (p *put) release() {
	if p.temp != nil && p.Staged == nil {
		p.temp.release()
	}
	if p.keptOpen {
		p.disk.writer.openTemps.Add(-1)
	}
	p.temp, p.keptOpen = nil, false
}

func (p *put) value() *value {
	if p.Staged == nil {
		return &value{SectionReader: io.NewSectionReader(bytes.NewReader(p.Data), 0, int64(len(p.Data)))}
	}
	return p.Staged.(stagedTemp).value()
}
