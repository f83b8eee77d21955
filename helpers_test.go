package flatfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

// ctx is for the calls whose context is not under test.
var ctx = context.Background()

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

// rig is a scratch directory, and the layout and disk path to use in it.
type rig struct {
	*testing.T
	dir    string
	layout flatfs.Layout
	system func(string) (sys.FS, error)
	// wrap, if set, stands between the store and the disk.
	wrap func(backend.Backend) backend.Backend
}

var bothFormats = []flatfs.Format{flatfs.FlatFS, flatfs.CASL}

// everywhere runs a test in both layouts and on both disk paths.
func everywhere(t *testing.T, test func(rig)) {
	t.Parallel()
	alone(t, test, bothFormats...)
}

// inFormat runs a test in one layout, on both disk paths.
func inFormat(t *testing.T, format flatfs.Format, test func(rig)) {
	t.Parallel()
	alone(t, test, format)
}

// alone runs a test on both disk paths with no other beside it, so that it can measure the process.
func alone(t *testing.T, test func(rig), formats ...flatfs.Format) {
	for _, format := range formats {
		for name, system := range map[string]func(string) (sys.FS, error){"tuned": sys.Open, "portable": sys.OpenPortable} {
			t.Run(string(format)+"/"+name, func(t *testing.T) {
				test(rig{T: t, dir: t.TempDir(), layout: flatfs.Layout{Format: format}, system: system})
			})
		}
	}
}

// sub runs a subtest in a new directory.
func (r rig) sub(name string, test func(rig)) {
	r.Run(name, func(t *testing.T) {
		r.T, r.dir = t, t.TempDir()
		test(r)
	})
}

func (r rig) isCASL() bool { return r.layout.Format == flatfs.CASL }

// try opens the directory with the options as given.
func (r rig) try(opts flatfs.Options) (*flatfs.Store, error) {
	var b backend.Backend
	b, err := disk.Open(r.dir, disk.Options{
		System: r.system, Create: opts.Create, ReadOnly: opts.ReadOnly, Exclusive: opts.Exclusive, FileMode: opts.FileMode,
	})
	if err != nil {
		return nil, err
	}
	if r.wrap != nil {
		b = r.wrap(b)
	}
	s, err := flatfs.NewStore(ctx, b, opts)
	if err == nil {
		r.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

// openWith opens the rig's store, and makes it if need be.
func (r rig) openWith(opts flatfs.Options) *flatfs.Store {
	r.Helper()
	opts.Create, opts.Layout = true, r.layout
	s, err := r.try(opts)
	r.ok(err)
	return s
}

func (r rig) open() *flatfs.Store {
	r.Helper()
	return r.openWith(flatfs.Options{})
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails wants an error that matches target, if that is set, and has each of the words.
func fails(t testing.TB, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}

// must is for calls that are not under test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// sameSet compares in any order. Repeats count.
func sameSet(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %d: %.1500s\nwant %d: %.1500s", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// block is bytes and a CID for them.
type block struct {
	cid  cid.Cid
	data []byte
}

func blockOf(data []byte) block { return hashed(data, multihash.SHA2_256, -1) }

func hashed(data []byte, code uint64, length int) block {
	return block{cid.NewCidV1(cid.Raw, must(multihash.Sum(data, code, length))), data}
}

// newBlock gives the same bytes for the same seed.
func newBlock(seed, size int) block { return blockOf(must(io.ReadAll(noise(seed, int64(size))))) }

func noise(seed int, size int64) io.Reader {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	return io.LimitReader(rand.NewChaCha8(key), size)
}

func newBlocks(count, size int) (blocks []block) {
	for seed := range count {
		blocks = append(blocks, newBlock(seed, size))
	}
	return blocks
}

func (b block) as(codec uint64) block { return block{cid.NewCidV1(codec, b.cid.Hash()), b.data} }

func (b block) key() datastore.Key { return flatfs.Key(b.cid) }

func keysOf(blocks ...block) (keys []string) {
	for _, b := range blocks {
		keys = append(keys, b.key().String())
	}
	return keys
}

type blockPutter interface {
	PutBlock(context.Context, cid.Cid, []byte) error
}

func (r rig) put(to blockPutter, blocks ...block) {
	r.Helper()
	for _, b := range blocks {
		r.ok(to.PutBlock(ctx, b.cid, b.data))
	}
}

type batchReader interface {
	flatfs.BatchReader
	flatfs.DiscardableBatch
}

func keyBatch(s *flatfs.Store) batchReader { return must(s.Datastore().Batch(ctx)).(batchReader) }

func readBlob(s *flatfs.Store, c cid.Cid) ([]byte, error) {
	blob, err := s.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

// readers is every way to read one block's bytes.
var readers = map[string]func(*flatfs.Store, block) ([]byte, error){
	"Get":           func(s *flatfs.Store, b block) ([]byte, error) { return s.Get(ctx, b.cid) },
	"Open":          func(s *flatfs.Store, b block) ([]byte, error) { return readBlob(s, b.cid) },
	"Datastore.Get": func(s *flatfs.Store, b block) ([]byte, error) { return s.Datastore().Get(ctx, b.key()) },
	"Batch.Get":     func(s *flatfs.Store, b block) ([]byte, error) { return keyBatch(s).Get(ctx, b.key()) },
}

// holds checks blocks by every kind of lookup.
func (r rig) holds(s *flatfs.Store, blocks ...block) {
	r.Helper()
	for _, b := range blocks {
		for name, read := range readers {
			if data, err := read(s, b); err != nil || !bytes.Equal(data, b.data) {
				r.Fatalf("%s of %s: %d bytes, error %v; want its %d bytes", name, b.cid, len(data), err, len(b.data))
			}
		}
		equal(r, "Has", must(s.Has(ctx, b.cid)), true)
		equal(r, "Datastore.Has", must(s.Datastore().Has(ctx, b.key())), true)
		equal(r, "Size", must(s.Size(ctx, b.cid)), int64(len(b.data)))
		equal(r, "GetSize", must(s.Datastore().GetSize(ctx, b.key())), len(b.data))
	}
}

// lacks wants the bare ErrNotFound, which Boxo compares with ==.
func (r rig) lacks(s *flatfs.Store, blocks ...block) {
	r.Helper()
	for _, b := range blocks {
		for name, read := range readers {
			equal(r, name, errorOf(read(s, b)), datastore.ErrNotFound)
		}
		equal(r, "Has", must(s.Has(ctx, b.cid)), false)
		equal(r, "Size", errorOf(s.Size(ctx, b.cid)), datastore.ErrNotFound)
		r.lacksKey(s.Datastore(), b.key())
	}
}

func (r rig) lacksKey(d datastore.Read, key datastore.Key) {
	r.Helper()
	equal(r, "Get", errorOf(d.Get(ctx, key)), datastore.ErrNotFound)
	equal(r, "Has", must(d.Has(ctx, key)), false)
	size, err := d.GetSize(ctx, key)
	equal(r, "GetSize's error", err, datastore.ErrNotFound)
	equal(r, "GetSize", size, -1)
}

func entries(d datastore.Read, q query.Query) ([]query.Entry, error) {
	results, err := d.Query(ctx, q)
	if err != nil {
		return nil, err
	}
	defer results.Close()
	return results.Rest()
}

func listedKeys(d datastore.Read) (keys []string) {
	for _, entry := range must(entries(d, query.Query{KeysOnly: true})) {
		keys = append(keys, entry.Key)
	}
	return keys
}

func collect[T any](seq iter.Seq2[T, error]) (values []T, err error) {
	for value, err := range seq {
		if err != nil {
			return values, err
		}
		values = append(values, value)
	}
	return values, nil
}

// lists checks that the listings by multihash give exactly these blocks.
func (r rig) lists(s *flatfs.Store, blocks ...block) {
	r.Helper()
	sameSet(r, "Query", listedKeys(s.Datastore()), keysOf(blocks...)...)
	var keys []string
	for _, c := range must(collect(s.Blocks(ctx))) {
		keys = append(keys, flatfs.Key(c).String())
	}
	sameSet(r, "Blocks", keys, keysOf(blocks...)...)
}

// name is a block's path in the rig's layout.
func (r rig) name(b block) string { return must(r.layout.Path(b.cid)) }

func (r rig) path(name string) string { return filepath.Join(r.dir, name) }

// write changes a file in place, behind any store's back.
func (r rig) write(name string, content []byte) {
	r.Helper()
	r.ok(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.ok(os.WriteFile(r.path(name), content, 0o644))
}

// plant adds blocks as another program would.
func (r rig) plant(blocks ...block) {
	r.Helper()
	for _, b := range blocks {
		r.write(r.name(b), b.data)
	}
}

// flip damages a block's last bit, and leaves the file's size and time alone.
func (r rig) flip(b block) {
	r.Helper()
	path := r.path(r.name(b))
	before := must(os.Stat(path)).ModTime()
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	last := len(b.data) - 1
	r.ok(errorOf(file.WriteAt([]byte{b.data[last] ^ 1}, int64(last))))
	r.ok(os.Chtimes(path, before, before))
}

// walk visits everything under dir, by its relative path with slashes.
func walk(dir string, visit func(name string, info fs.FileInfo)) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			visit(name, must(entry.Info()))
		}
		return err
	})
	if err != nil {
		panic(err)
	}
}

// blockFiles is the content of each file in a shard directory.
func blockFiles(dir string) map[string]string {
	files := map[string]string{}
	for _, shardDir := range must(os.ReadDir(dir)) {
		if !shardDir.IsDir() || shardDir.Name()[0] == '.' {
			continue
		}
		for _, file := range must(os.ReadDir(filepath.Join(dir, shardDir.Name()))) {
			name := shardDir.Name() + "/" + file.Name()
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
	}
	return files
}

// hasFiles checks that the directory has these blocks' names and no other.
func (r rig) hasFiles(blocks ...block) {
	r.Helper()
	want := map[string]string{}
	for _, b := range blocks {
		want[r.name(b)] = string(b.data)
	}
	sameFiles(r, blockFiles(r.dir), want)
}

func sameFiles(t testing.TB, got, want map[string]string) {
	t.Helper()
	sameSet(t, "files", slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))...)
	for name := range want {
		if got[name] != want[name] {
			t.Fatalf("%s: got %.60q, want %.60q", name, got[name], want[name])
		}
	}
}

// changesNothing runs do, and checks that no file or directory was made, removed or written.
func (r rig) changesNothing(do func()) {
	r.Helper()
	snapshot := func() (lines []string) {
		walk(r.dir, func(name string, info fs.FileInfo) {
			lines = append(lines, fmt.Sprint(name, info.Mode(), info.Size(), info.ModTime().UnixNano()))
		})
		return lines
	}
	before := snapshot()
	do()
	sameSet(r, "the folder", snapshot(), before...)
}

// stagedFiles is the paths of the values that wait in the temp directory.
func (r rig) stagedFiles() []string { return must(filepath.Glob(r.path(".temp/*.[0-9]*"))) }

// hooked is a back end whose calls a test can watch, delay or fail. It splits a
// change into one step for each name, which the contract allows.
type hooked struct {
	backend.Backend
	before func(call, path string) error
}

func (r rig) hook(before func(call, path string) error) rig {
	r.wrap = func(b backend.Backend) backend.Backend { return hooked{b, before} }
	return r
}

func (h hooked) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	if err := h.before("Read", path); err != nil {
		return nil, err
	}
	return h.Backend.Read(ctx, path, limit)
}

func (h hooked) Stat(ctx context.Context, path string) (backend.Info, error) {
	if err := h.before("Stat", path); err != nil {
		return backend.Info{}, err
	}
	return h.Backend.Stat(ctx, path)
}

func (h hooked) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	_ = h.before("List", "")
	return h.Backend.List(ctx, opts)
}

func (h hooked) Stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	if err := h.before("Stage", ""); err != nil {
		return nil, err
	}
	return h.Backend.Stage(ctx, r, unverifiable)
}

func (h hooked) Write(ctx context.Context, writes []backend.Write, when backend.Durability) error {
	for _, write := range writes {
		for i, path := range write.Paths {
			step := write
			if step.Paths = []string{path}; i > 0 && write.Staged != nil {
				step.Paths = []string{write.Paths[0], path} // a staged value is placed only once
			}
			if err := h.before("Write", path); err != nil {
				return err
			}
			if err := h.Backend.Write(ctx, []backend.Write{step}, when); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h hooked) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	for _, path := range paths {
		if err := h.before("Remove", path); err != nil {
			return err
		}
		if err := h.Backend.Remove(ctx, []string{path}, when); err != nil {
			return err
		}
	}
	return nil
}
