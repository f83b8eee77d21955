// Package storetest builds and inspects stores' directories by hand, for tests of
// the tools that must cope with any directory.
package storetest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// Tree is the files under a store's root.
type Tree struct {
	T      testing.TB
	Dir    string
	Layout flatfs.Layout
}

// New makes a store in dir that has a marker and the blocks "block 0" and so on.
func New(t testing.TB, dir string, layout flatfs.Layout, blocks int) Tree {
	f := Tree{t, dir, layout}
	name, marker, err := layout.Marker()
	Must(t, err)
	f.Write(name, string(marker))
	for i := range blocks {
		f.Write(f.PathOf(Block(i)), Block(i))
	}
	return f
}

// Block is the content of a numbered block.
func Block(i int) string { return fmt.Sprint("block ", i) }

// CID is that of some content, by SHA-256.
func CID(codec uint64, content string) cid.Cid {
	hash, _ := multihash.Sum([]byte(content), multihash.SHA2_256, -1)
	return cid.NewCidV1(codec, hash)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PathOf is where the raw block of some content belongs.
func (f Tree) PathOf(content string) string { return f.Path(CID(cid.Raw, content)) }

// Path is where a block belongs.
func (f Tree) Path(c cid.Cid) string {
	path, err := f.Layout.Path(c)
	Must(f.T, err)
	return path
}

// Abs is the absolute form of a path in the store.
func (f Tree) Abs(path string) string { return filepath.Join(f.Dir, path) }

// Write makes a file and its directories. It never writes through a hard link.
func (f Tree) Write(path, content string) {
	f.T.Helper()
	Must(f.T, os.MkdirAll(filepath.Dir(f.Abs(path)), 0o755))
	_ = os.Remove(f.Abs(path))
	Must(f.T, os.WriteFile(f.Abs(path), []byte(content), 0o644))
}

// Remove deletes a file that must be there.
func (f Tree) Remove(path string) {
	f.T.Helper()
	Must(f.T, os.Remove(f.Abs(path)))
}

// Files is the content of every regular file, by path.
func (f Tree) Files() map[string]string {
	f.T.Helper()
	files := map[string]string{}
	Must(f.T, fs.WalkDir(os.DirFS(f.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(f.Abs(path))
		files[path] = string(content)
		return err
	}))
	return files
}

// With runs use on the directory as a back end.
func (f Tree) With(opts flatfs.Options, use func(backend.Backend)) {
	f.T.Helper()
	b, err := flatfs.OpenFolder(f.Dir, opts)
	Must(f.T, err)
	defer func() { _ = b.Close() }() // a test may have cut the power
	use(b)
}
