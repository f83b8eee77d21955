package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write creates or replaces the file at path, and returns once it is durable. If
// write fails, what was there stays. A device or a pipe is written in place.
func Write(path string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return writeInPlace(path, info.Mode().Type() == fs.ModeDevice, write)
	} else if err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	parent, name := filepath.Split(path)
	dir := dirAt(parent + ".")
	dir.unnamed = dir.supportsUnnamed()
	file, err := dir.Create(mode)
	if err != nil {
		return fmt.Errorf("create %s: %w", path, Cause(err))
	}
	if err := write(file.File); err != nil {
		file.Discard()
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == file.Name() {
			failed.Path = path
		}
		return err
	}
	var batch Batch
	var refusal error
	batch.Add(file, 0, name, true, func(err error) { refusal = fmt.Errorf("create %s: %w", path, Cause(err)) })
	batch.AddDir(dir)
	err = batch.Commit()
	return cmp.Or(refusal, err)
}

func writeInPlace(path string, isDrive bool, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = write(file); err == nil && isDrive {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
