package dag

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/dagtest"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var (
	cidOf    = dagtest.CID
	rawCID   = dagtest.RawCID
	cborList = dagtest.CBORList
	nested   = dagtest.Nested
	promptly = dagtest.Promptly
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// fixture is a store, and short ways to fill and damage it.
type fixture struct {
	*flatfs.Store
	t *testing.T
}

func openFixture(t *testing.T, path string, format flatfs.Format) fixture {
	store := must(flatfs.OpenStore(t.Context(), path, flatfs.Options{Create: true, Layout: flatfs.Layout{Format: format}}))
	t.Cleanup(func() { store.Close() })
	return fixture{store, t}
}

func newFixture(t *testing.T) fixture { return openFixture(t, t.TempDir(), flatfs.CASL) }

func inBothLayouts(t *testing.T, test func(*testing.T, fixture)) {
	for _, format := range []flatfs.Format{flatfs.CASL, flatfs.FlatFS} {
		t.Run(string(format), func(t *testing.T) { test(t, openFixture(t, t.TempDir(), format)) })
	}
}

func (f fixture) put(codec uint64, data []byte) cid.Cid {
	return must(f.Put(f.t.Context(), data, flatfs.WithCodec(codec)))
}

func (f fixture) raw(text string) cid.Cid { return f.put(cid.Raw, []byte(text)) }

func (f fixture) list(links ...cid.Cid) cid.Cid { return f.put(cid.DagCBOR, cborList(links...)) }

func (f fixture) node(data []byte, entries ...ipld.Link) cid.Cid {
	node := merkledag.NodeWithData(data)
	for _, entry := range entries {
		check(node.AddRawLink(entry.Name, &entry))
	}
	return f.put(cid.DagProtobuf, must(node.Marshal()))
}

func (f fixture) dir(entries ...ipld.Link) cid.Cid {
	return f.node(unixfs.FolderPBData(), entries...)
}

func (f fixture) symlink(target string) cid.Cid { return f.node(must(unixfs.SymlinkData(target))) }

func (f fixture) file(data []byte, chunker string) cid.Cid {
	return must(AddReader(f.t.Context(), f.Store, bytes.NewReader(data), AddOptions{Chunker: chunker}))
}

func (f fixture) has(c cid.Cid) bool { return must(f.Has(f.t.Context(), c)) }

func (f fixture) lose(c cid.Cid) { check(f.Delete(f.t.Context(), c)) }

func (f fixture) corrupt(c cid.Cid) {
	check(os.WriteFile(storetest.OSPath(f.Backend(), must(f.Path(f.t.Context(), c))), []byte("rot"), 0o644))
}

func (f fixture) files() (files []flatfs.BlockInfo) {
	for file, err := range f.Files(f.t.Context()) {
		files = append(files, must(file, err))
	}
	return files
}

// age puts every block outside the default grace period.
func (f fixture) age() {
	for _, file := range f.files() {
		check(os.Chtimes(storetest.OSPath(f.Backend(), file.Path), time.Time{}, time.Now().Add(-2*DefaultGrace)))
	}
}

func named(name string, c cid.Cid) ipld.Link { return ipld.Link{Name: name, Cid: c} }

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

// tree maps paths to contents. A directory's path ends in "/", and a link's content starts with "-> ".
type tree map[string]string

func (files tree) write(t *testing.T) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(os.Symlink(target, path))
		} else if strings.HasSuffix(name, "/") {
			check(os.MkdirAll(path, 0o777))
		} else {
			check(os.WriteFile(path, []byte(content), 0o666))
		}
	}
	return root
}

func readTree(root string) tree {
	files := tree{}
	check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.ToSlash(must(filepath.Rel(root, path))); {
		case err != nil || name == ".":
		case entry.IsDir():
			files[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			files[name] = "-> " + must(os.Readlink(path))
		default:
			files[name] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}
