package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/ipfs/boxo/files"
	"github.com/ipfs/boxo/mfs"
	cmds "github.com/ipfs/go-ipfs-cmds"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/core/commands/cmdenv"
)

// Before Boxo adds an entry to an MFS directory it looks whether the name is
// taken, and takes any error for "no". So `files mkdir -p /photos` would put an
// empty directory in place of one whose block is damaged, and the next GC would
// delete the photos. The commands that add entries look first, here.

// checkReadable returns the MFS entry at target, or nil. It fails if there is one
// that cannot be read.
func checkReadable(env cmds.Environment, target string) (mfs.FSNode, error) {
	node, err := cmdenv.GetNode(env)
	if err != nil || !strings.HasPrefix(target, "/") { // the command has its own words for a bad path
		return nil, err
	}
	var entry mfs.FSNode = node.FilesRoot.GetDirectory()
	walked := ""
	for name := range strings.SplitSeq(path.Clean(target)[1:], "/") {
		dir, isDir := entry.(*mfs.Directory)
		if name == "" {
			break
		} else if !isDir {
			return nil, nil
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
		_, err = checkReadable(env, path.Join(dest, path.Base(path.Clean(name))))
	}
	return err
}

// checkMkdir wraps `files mkdir`.
func checkMkdir(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		if _, err := checkReadable(env, req.Arguments[0]); err != nil {
			return err
		}
		return run(req, res, env)
	}
}

// checkCopy wraps `files cp`.
func checkCopy(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		if err := checkDestination(env, req.Arguments[1], req.Arguments[0]); err != nil {
			return err
		}
		return run(req, res, env)
	}
}

// checkMove wraps `files mv`, which adds the name to a destination that ends in a
// slash, and once more if that gives a directory.
func checkMove(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		source, dest := req.Arguments[0], req.Arguments[1]
		if strings.HasSuffix(dest, "/") {
			dest += path.Base(path.Clean(source))
		}
		if err := checkDestination(env, dest, source); err != nil {
			return err
		}
		return run(req, res, env)
	}
}

// undoFailedWrite wraps `files write`. When Boxo cannot read a chunk that it has
// to change, it drops part of its buffer and commits the rest at the wrong offset.
func undoFailedWrite(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		node, err := cmdenv.GetNode(env)
		if err != nil {
			return err
		}
		if _, ours := node.Blockstore.(*gcBlocks); !ours {
			return run(req, res, env)
		}
		// GC must not take the file's old blocks before they are back in place.
		defer node.Blockstore.PinLock(req.Context).Unlock(req.Context)
		locked, target := *req, path.Clean(req.Arguments[0])
		locked.Context = context.WithValue(req.Context, pinLockKey{}, true)
		entry, err := checkReadable(env, target)
		if err != nil {
			return err
		}
		file, exists := entry.(*mfs.File)
		if !exists {
			return run(&locked, res, env)
		}
		before, err := file.GetNode()
		if err != nil {
			return err
		}
		if err = run(&locked, res, env); isStoreFailure(err) || ipld.IsNotFound(err) {
			err = errors.Join(err, putBack(node.FilesRoot, target, before))
		}
		return err
	}
}

func putBack(root *mfs.Root, target string, file ipld.Node) error {
	parent, err := mfs.Lookup(root, path.Dir(target))
	dir, isDir := parent.(*mfs.Directory)
	if !isDir {
		return err
	}
	if err := dir.Unlink(path.Base(target)); err != nil {
		return err
	}
	if err := dir.AddChild(path.Base(target), file); err != nil {
		return fmt.Errorf("could not put %s back at %q: %w", file.Cid(), target, err)
	}
	_, err = mfs.FlushPath(context.Background(), root, path.Dir(target))
	return err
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
