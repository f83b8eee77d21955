// Package kuborepo finds the block store of a Kubo repo, and takes the repo's lock.
package kuborepo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	fslock "github.com/ipfs/go-fs-lock"
)

// The files of a repo that concern us.
const (
	SpecFile   = "datastore_spec"
	ConfigFile = "config"
	lockFile   = "repo.lock"
)

// ErrRunning reports a repo whose lock is held.
var ErrRunning = errors.New("the repo is in use by Kubo; stop it first")

// Repo is a Kubo repo.
type Repo struct {
	// Root is the folder that IPFS_PATH names.
	Root string
	// Blocks is the folder of its block store.
	Blocks string
}

// Find returns the repo that dir is, or whose block store dir is, or nil.
func Find(dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if repo, err := read(dir); repo != nil || err != nil {
		return repo, err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = dir
	}
	for _, start := range []string{dir, resolved} {
		for child, parent := start, filepath.Dir(start); parent != child; child, parent = parent, filepath.Dir(parent) {
			// A folder further up that we cannot make sense of is not this store's repo.
			if repo, _ := read(parent); repo != nil && sameFolder(repo.Blocks, dir) {
				return repo, nil
			}
		}
	}
	return nil, nil
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}

// spec is one datastore in datastore_spec.
type spec struct {
	Type       string `json:"type"`
	Path       string `json:"path"`
	Mountpoint string `json:"mountpoint"`
	Mounts     []spec `json:"mounts"`
}

func read(root string) (*Repo, error) {
	path := filepath.Join(root, SpecFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var top spec
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &top); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	blocks := top
	for _, mount := range top.Mounts {
		if mount.Mountpoint == "/blocks" || mount.Mountpoint == "/" && blocks.Mountpoint == "" {
			blocks = mount
		}
	}
	if blocks.Type != "flatfs" && blocks.Type != "casl" || blocks.Path == "" {
		return nil, fmt.Errorf("the Kubo repo %s keeps its blocks in a datastore of type %.40q, not flatfs or casl", root, blocks.Type)
	}
	if !filepath.IsAbs(blocks.Path) {
		blocks.Path = filepath.Join(root, blocks.Path)
	}
	return &Repo{Root: root, Blocks: blocks.Path}, nil
}

// Lock takes the lock that Kubo holds while it uses the repo, or fails with [ErrRunning].
func (r *Repo) Lock() (io.Closer, error) {
	lock, err := fslock.Lock(r.Root, lockFile)
	if _, held := errors.AsType[fslock.LockedError](err); held {
		return nil, fmt.Errorf("%s: %w", r.Root, ErrRunning)
	}
	return lock, err
}
