package disk

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/tree"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Write implements [backend.Backend]. A name appears either after its bytes are
// durable, or inside the dirty window, where recovery will check it. ctx limits
// only the wait for a lock.
func (d *Disk) Write(ctx context.Context, writes []backend.Write, durability backend.Durability) error {
	if err := d.enterToChange(); err != nil {
		return err
	}
	defer d.calls.leave()
	if len(writes) == 1 && writes[0].IfExists == backend.Fail {
		return d.create(writes[0].Paths[0], writes[0].Data)
	}
	if err := d.journal.Begin(); err != nil {
		return d.tree.PathError("write", backend.TempDir, err)
	}
	if durability == backend.Sync {
		d.commits.BeginSynced()
		defer d.commits.EndSynced()
	}
	puts := make([]put, len(writes))
	for i := range puts {
		puts[i] = put{Write: &writes[i], disk: d, durability: durability, alone: len(writes) == 1}
	}
	err := d.runPuts(ctx, puts)
	var changes []commit.Change
	for i := range puts {
		puts[i].release()
		changes = append(changes, puts[i].changed...)
	}
	return d.finish(changes, durability, err)
}

// runPuts takes all the puts through each step together, so that they share one flush.
func (d *Disk) runPuts(ctx context.Context, puts []put) error {
	each := func(step func(*put, context.Context) error) error {
		return parallel.Each(len(puts), tree.Workers(), func(i int) error {
			return d.writeError(puts[i].Paths[0], step(&puts[i], ctx))
		})
	}
	if err := each((*put).begin); err != nil {
		return err
	}
	var temps []*commit.Temp
	moreNames := false
	for i := range puts {
		if puts[i].temp != nil {
			temps = append(temps, &puts[i].temp.Temp)
		}
		moreNames = moreNames || len(puts[i].Paths) > 1
	}
	if len(temps) > 0 {
		if err := d.commits.FlushTemps(temps); err != nil {
			return err
		}
		if err := each((*put).nameFlushed); err != nil {
			return err
		}
	}
	if moreNames {
		return each((*put).addOtherNames)
	}
	return nil
}

func (d *Disk) writeError(path string, err error) error {
	return d.tree.PathError("write", path, d.tree.ConfirmAbsence(path, err))
}

// create durably writes a file that must not exist yet.
func (d *Disk) create(path string, data []byte) error {
	t, err := d.flushedCopy(backend.TempDir, bytes.NewReader(data), false)
	if err != nil {
		return d.writeError(path, err)
	}
	defer t.release()
	changes := []commit.Change{{Path: path}}
	if err = d.addName(t, path); errors.Is(err, fs.ErrExist) {
		// The winner may not have flushed the name yet, and our caller will rely on it.
		return errors.Join(d.tree.PathError("create", path, backend.ErrExists), d.finish(changes, backend.Sync, nil))
	}
	return d.finish(changes, backend.Sync, d.writeError(path, err))
}
