package plugin

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/ipfs/boxo/files"
	"github.com/ipfs/boxo/mfs"
	cmds "github.com/ipfs/go-ipfs-cmds"
	"github.com/ipfs/kubo/core/commands/cmdenv"
)

// Before Boxo adds an entry to an MFS directory it looks whether the name is
// taken, and takes any error for "no". So `files mkdir -p /photos` would put an
// empty directory in place of one whose block is damaged, and the next GC would
// delete the photos. The commands that add entries look first, here.

// checkReadable fails if there is an MFS entry at target that cannot be read.
func checkReadable(env cmds.Environment, target string) (mfs.FSNode, error) {
	node, err := cmdenv.GetNode(env)
	if err != nil || !strings.HasPrefix(target, "/") { // the command has its own words for a bad path
		return nil, err
	}
	var entry mfs.FSNode = node.FilesRoot.GetDirectory()
	walked := ""
	for name := range strings.SplitSeq(path.Clean(target)[1:], "/") {
		dir, isDir := entry.(*mfs.Directory)
		if !isDir || name == "" {
			break
		}
		walked += "/" + name
		if entry, err = dir.Child(name); errors.Is(err, os.ErrNotExist) && !isStoreFailure(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("%q cannot be read, and is not replaced: %w; restore it, or remove it with `ipfs files rm --force`", walked, err)
		}
	}
	return entry, nil
}

func isStoreFailure(err error) bool {
	_, ours := errors.AsType[publicError](err)
	return ours
}

// checkDestination is checkReadable for a file called name that goes to dest, or into it.
func checkDestination(env cmds.Environment, dest, name string) error {
	entry, err := checkReadable(env, dest)
	if _, isDir := entry.(*mfs.Directory); isDir {
		_, err = checkReadable(env, path.Join(dest, path.Base(name)))
	}
	return err
}

// checkTarget wraps `files mkdir` and `files write`.
func checkTarget(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		if _, err := checkReadable(env, req.Arguments[0]); err != nil {
			return err
		}
		return run(req, res, env)
	}
}

// checkSourceAndDestination wraps `files cp` and `files mv`.
func checkSourceAndDestination(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		if err := checkDestination(env, req.Arguments[1], req.Arguments[0]); err != nil {
			return err
		}
		return run(req, res, env)
	}
}

// checkToFiles wraps `add`, whose files arrive as a stream.
func checkToFiles(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		dest, toFiles := req.Options["to-files"].(string)
		if !toFiles || req.Files == nil {
			return run(req, res, env)
		}
		if dest == "" {
			dest = "/"
		}
		checked := *req
		checked.Files = checkedDirectory{req.Files, func(name string) error { return checkDestination(env, dest, name) }}
		return run(&checked, res, env)
	}
}

// checkedDirectory ends its entries, with an error, at the first name that fails the check.
type checkedDirectory struct {
	files.Directory
	check func(name string) error
}

func (d checkedDirectory) Entries() files.DirIterator {
	return &checkedEntries{DirIterator: d.Directory.Entries(), check: d.check}
}

type checkedEntries struct {
	files.DirIterator
	check   func(name string) error
	failure error
}

func (e *checkedEntries) Next() bool {
	if e.failure != nil || !e.DirIterator.Next() {
		return false
	}
	e.failure = e.check(e.Name())
	return e.failure == nil
}

func (e *checkedEntries) Err() error { return errors.Join(e.failure, e.DirIterator.Err()) }
