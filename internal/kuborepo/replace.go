package kuborepo

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

// replaceFile durably swaps a file's content, and keeps its mode and owner.
func replaceFile(file string, content []byte) error {
	if err := writeBeside(file, content, func(temp string) error { return os.Rename(temp, file) }); err != nil {
		return err
	}
	dir, err := sys.Open(filepath.Dir(file))
	if err != nil {
		return err
	}
	return errors.Join(dir.SyncDir("."), dir.SyncDrive(), dir.Close())
}

// writeBeside makes a flushed stand-in for a file. Its name is fixed, so that a
// killed run's copy of the node's private key is gone after the next.
func writeBeside(file string, content []byte, use func(temp string) error) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	name := filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".casl")
	_ = os.Remove(name)
	temp, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, copyOwner(temp, info), temp.Chmod(info.Mode().Perm()), temp.Sync(), temp.Close()); err == nil {
		err = use(name)
	}
	if err != nil {
		_ = os.Remove(name)
	}
	return err
}
