// Package kuborepo finds the block store of a Kubo repo, takes the repo's
// lock, and tells the repo of a new layout.
package kuborepo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	fslock "github.com/ipfs/go-fs-lock"

	"github.com/caslfs/flatfs"
)

// The files of a repo that concern us.
const (
	SpecFile    = "datastore_spec"
	ConfigFile  = "config"
	lockFile    = "repo.lock"
	usualBlocks = "blocks"
)

var byteOrderMark = []byte("\ufeff")

// ErrRunning reports a repo whose lock is held.
var ErrRunning = errors.New("the repo is in use by Kubo; stop it first")

var errOtherDatastore = errors.New("not flatfs or casl")

// Repo is a Kubo repo.
type Repo struct {
	// Root is the directory that IPFS_PATH names.
	Root string
	// Blocks is the directory of its block store, or its s3:// URL.
	Blocks string
	// Layout is what datastore_spec says of the store, or zero if that makes no sense.
	Layout flatfs.Layout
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
			// A directory further up that we cannot make sense of is not this store's repo.
			if repo, _ := read(parent); repo != nil && SameStore(repo.Blocks, dir) {
				return repo, nil
			}
		}
	}
	for _, root := range usualRoots() { // the store may be on another disk, behind a link
		if repo, _ := read(root); repo != nil && SameStore(repo.Blocks, dir) {
			return repo, nil
		}
	}
	if root := filepath.Dir(dir); filepath.Base(dir) == usualBlocks && isDamagedRepo(root) {
		return &Repo{Root: root, Blocks: dir}, nil
	}
	return nil, nil
}

// usualRoots are where Kubo itself looks for its repo.
func usualRoots() (roots []string) {
	if root := os.Getenv("IPFS_PATH"); root != "" {
		roots = append(roots, root)
	}
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots, filepath.Join(home, ".ipfs"))
	}
	return roots
}

// isDamagedRepo says that a directory has a repo's files, but no usable datastore_spec.
func isDamagedRepo(root string) bool {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, name))
		return err == nil
	}
	repo, _ := read(root)
	return repo == nil && (has(SpecFile) || has(ConfigFile) && has("version"))
}

// SameStore says whether two paths or URLs lead to one place.
func SameStore(a, b string) bool {
	if InBucket(a) && InBucket(b) { // a config may spell the scheme and the end in other ways
		place := func(url string) string { return strings.TrimRight(strings.TrimSpace(url)[len("s3:"):], "/") }
		return place(a) == place(b)
	}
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
	ShardFunc  string `json:"shardFunc"`
	Layout     string `json:"layout"`
	Extension  string `json:"extension"`
}

// blocksMount is the index of the mount that gets the blocks, or -1.
func (s spec) blocksMount() int {
	at := func(point string) int {
		return slices.IndexFunc(s.Mounts, func(mount spec) bool { return path.Clean("/"+mount.Mountpoint) == point })
	}
	if i := at("/blocks"); i >= 0 {
		return i
	}
	return at("/")
}

func (s spec) layout() flatfs.Layout {
	shard, shardErr := flatfs.ParseShard(s.ShardFunc)
	layout, err := flatfs.Layout{Format: flatfs.Format(cmp.Or(s.Layout, s.Type)), Shard: shard, Extension: s.Extension}.Normalize()
	if shardErr != nil || err != nil {
		return flatfs.Layout{}
	}
	return layout
}

// InBucket tells a store on S3 from a directory. It also takes "s3:bucket" and
// "s3:/bucket", which must not become local directories.
func InBucket(store string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(store)), "s3:")
}

func read(root string) (*Repo, error) {
	file := filepath.Join(root, SpecFile)
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var top spec
	if err := json.Unmarshal(bytes.TrimPrefix(text, byteOrderMark), &top); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	blocks := top
	if i := top.blocksMount(); i >= 0 {
		blocks = top.Mounts[i]
	}
	if blocks.Type != "flatfs" && blocks.Type != "casl" || blocks.Path == "" {
		return nil, fmt.Errorf("the Kubo repo %s keeps its blocks in a datastore of type %.40q, %w", root, blocks.Type, errOtherDatastore)
	}
	if !filepath.IsAbs(blocks.Path) && !InBucket(blocks.Path) {
		blocks.Path = filepath.Join(root, blocks.Path)
	}
	return &Repo{Root: root, Blocks: blocks.Path, Layout: blocks.layout()}, nil
}

// Lock takes the lock that Kubo holds while it uses the repo, or fails with [ErrRunning].
func (r *Repo) Lock() (io.Closer, error) {
	lock, err := fslock.Lock(r.Root, lockFile)
	if _, held := errors.AsType[fslock.LockedError](err); held {
		return nil, fmt.Errorf("%s: %w", r.Root, ErrRunning)
	}
	if err != nil && strings.HasSuffix(err.Error(), syscall.ENOSPC.Error()) { // the library keeps only the text
		return nil, &fs.PathError{Op: "create", Path: filepath.Join(r.Root, lockFile), Err: syscall.ENOSPC}
	}
	return lock, err
}
