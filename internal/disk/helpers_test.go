package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

type system = func(root string) (sys.FS, error)

var systems = map[string]system{"tuned": sys.Open, "portable": sys.OpenPortable}

// setup is one way of running a store.
type setup struct {
	system     string
	format     flatfs.Format
	sync       bool
	skipVerify bool
	readOnly   bool
}

func (s setup) String() string {
	return fmt.Sprintf("%s,%s,sync=%v,verify=%v", s.system, s.format, s.sync, !s.skipVerify)
}

var (
	plain  = setup{system: "tuned", format: flatfs.FlatFS}
	setups = func() (all []setup) {
		for _, sync := range []bool{false, true} {
			for _, system := range []string{"tuned", "portable"} {
				for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
					all = append(all, setup{system: system, format: format, sync: sync})
				}
			}
		}
		return all
	}()
)

func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	for _, s := range setups {
		t.Run(s.String(), func(t *testing.T) { test(t, s) })
	}
}

func (s setup) tryOpen(t testing.TB, dir string, system system) (*flatfs.Store, error) {
	d, err := disk.Open(dir, disk.Options{Create: true, ReadOnly: s.readOnly, System: system, RetryLimit: 1})
	if err != nil {
		return nil, err
	}
	return flatfs.NewStore(t.Context(), d, flatfs.Options{
		Create: true, Layout: flatfs.Layout{Format: s.format}, Sync: s.sync, SkipVerify: s.skipVerify, ReadOnly: s.readOnly,
	})
}

func (s setup) openOn(t testing.TB, dir string, system system) *flatfs.Store {
	t.Helper()
	store, err := s.tryOpen(t, dir, system)
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func (s setup) open(t testing.TB, dir string) *flatfs.Store {
	t.Helper()
	return s.openOn(t, dir, systems[s.system])
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type block struct {
	cid  cid.Cid
	data []byte
}

// blockOf is the same in every process. Most blocks are small; every 16th is over 64 KiB.
func blockOf(n int) block {
	size := 16 + n*977%9000
	if n%16 == 15 {
		size += 70_000
	}
	return sizedBlock(n, size)
}

func sizedBlock(n, size int) block {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}).Read(data)
	hash, _ := multihash.Sum(data, multihash.SHA2_256, -1)
	return block{cid.NewCidV1(cid.Raw, hash), data}
}

func putBlocks(t testing.TB, store *flatfs.Store, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		b := blockOf(n)
		must(t, store.PutBlock(t.Context(), b.cid, b.data))
	}
}

// wholeOrAbsent fails unless Has, Size and Get agree on one of the two.
func wholeOrAbsent(t testing.TB, store *flatfs.Store, b block) (whole bool) {
	t.Helper()
	has, hasErr := store.Has(t.Context(), b.cid)
	size, sizeErr := store.Size(t.Context(), b.cid)
	data, getErr := store.Get(t.Context(), b.cid)
	whole = has && size == int64(len(b.data)) && bytes.Equal(data, b.data)
	absent := !has && errors.Is(sizeErr, flatfs.ErrNotFound) && errors.Is(getErr, flatfs.ErrNotFound)
	if hasErr != nil || !whole && !absent {
		t.Fatalf("%s of %d bytes: Has %v, %v; Size %d, %v; Get %d bytes, %v", b.cid, len(b.data), has, hasErr, size, sizeErr, len(data), getErr)
	}
	return whole
}

func wantWhole(t testing.TB, store *flatfs.Store, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		if !wholeOrAbsent(t, store, blockOf(n)) {
			t.Fatalf("block %d is lost", n)
		}
	}
}

func fileOf(t testing.TB, dir string, format flatfs.Format, b block) string {
	t.Helper()
	path, err := flatfs.Layout{Format: format}.Path(b.cid)
	must(t, err)
	return filepath.Join(dir, path)
}

func tempFiles(t testing.TB, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, ".temp", "*"))
	must(t, err)
	return names
}

// wantTidy closes the store, and checks the usage and the temp directory.
func wantTidy(t testing.TB, store *flatfs.Store, dir string) {
	t.Helper()
	usage, err := store.Usage(t.Context())
	must(t, err)
	must(t, store.Close())
	if want := trueUsage(t, dir); usage.Bytes != want || !usage.Exact {
		t.Errorf("usage is %+v, want exactly %d", usage, want)
	}
	if left := tempFiles(t, dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func trueUsage(t testing.TB, dir string) (total int64) {
	t.Helper()
	for _, pattern := range []string{"*", "*/*"} {
		paths, err := fs.Glob(os.DirFS(dir), pattern)
		must(t, err)
		for _, path := range paths {
			info, err := os.Stat(filepath.Join(dir, path))
			must(t, err)
			if !info.IsDir() && path != backend.UsageFile && !strings.Contains("/"+path, "/.") {
				total += info.Size()
			}
		}
	}
	return total
}

// disguised is a block as an encrypting wrapper stores it.
func disguised(n int) block { return block{blockOf(n).cid, blockOf(n + 1000).data} }
