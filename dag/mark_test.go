package dag

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/cidscan"
	"github.com/caslfs/flatfs/internal/links"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func asRaw(c cid.Cid) cid.Cid { return cid.NewCidV1(cid.Raw, c.Hash()) }

// refusesToSweep wants an error, and every block still there.
func (f fixture) refusesToSweep(want error, roots ...cid.Cid) {
	f.t.Helper()
	before := len(f.files())
	if _, err := f.sweep(roots...); !errors.Is(err, want) || len(f.files()) != before {
		f.t.Errorf("got %v and %d of %d blocks; want %v and all", err, len(f.files()), before, want)
	}
}

// undecodableParents link to a child in ways that sniffing does not find.
var undecodableParents = map[string]func(f fixture, child cid.Cid) cid.Cid{
	"large dag-pb": func(f fixture, child cid.Cid) cid.Cid {
		return f.node(make([]byte, links.MaxSniffed), named("a", child))
	},
	"large dag-cbor": func(f fixture, child cid.Cid) cid.Cid {
		return f.put(cid.DagCBOR, slices.Concat([]byte{0x82, 0x5a, 0, 0x80, 0, 0}, make([]byte, links.MaxSniffed), cborList(child)))
	},
	"large dag-json": func(f fixture, child cid.Cid) cid.Cid {
		inline := cidOf(cid.DagCBOR, multihash.IDENTITY, cborList(child))
		return f.put(cid.DagJSON, fmt.Appendf(nil, "\n[%*s{\"/\":\"%s\"}]", links.MaxSniffed-20, "", inline))
	},
	"deep dag-cbor": func(f fixture, child cid.Cid) cid.Cid {
		return f.put(cid.DagCBOR, append(bytes.Repeat([]byte{0x81}, 2000), cborList(child)...))
	},
	"dag-jose": func(f fixture, child cid.Cid) cid.Cid {
		return f.put(cid.DagJOSE, slices.Concat([]byte("\xa2\x67payload\x58\x24"), child.Bytes(), []byte("\x6asignatures\x80")))
	},
	"git commit": func(f fixture, child cid.Cid) cid.Cid {
		return f.put(cid.GitRaw, fmt.Appendf(nil, "commit 70\x00tree %x\n", []byte(child.Hash()[2:])))
	},
	"git tree": func(f fixture, child cid.Cid) cid.Cid {
		return f.put(cid.GitRaw, append([]byte("tree 40\x0040000 a\x00"), child.Hash()[2:]...))
	},
}

func TestAParentNamedRawKeepsItsChildren(t *testing.T) {
	for name, putParent := range undecodableParents {
		for _, role := range []string{"recent", "root"} {
			t.Run(name+"/"+role, func(t *testing.T) {
				f := openFixture(t, t.TempDir(), flatfs.FlatFS)
				roots, leaf, garbage := []cid.Cid{f.raw("root")}, f.raw("leaf"), f.raw("garbage")
				child := f.list(leaf)
				f.age()
				if parent := putParent(f, child); role == "root" {
					roots = append(roots, asRaw(parent))
					f.age()
				}
				if got := must(f.sweep(roots...)); !f.has(child) || !f.has(leaf) || f.has(garbage) {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestARecentBlockWithUnreadableLinksStopsCollect(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root, child := f.raw("root"), f.raw("child")
		old, foreign := f.list(child), f.put(cid.GitRaw, []byte("old"))
		f.age()
		for _, parent := range []cid.Cid{f.list(child, child), undecodableParents["large dag-pb"](f, child)} {
			file := must(os.OpenFile(storetest.OSPath(f.Backend(), must(f.Path(t.Context(), parent))), os.O_WRONLY, 0))
			must(file.WriteAt([]byte("rot"), 20))
			check(file.Close())
			f.refusesToSweep(flatfs.ErrCorrupt, root)
			f.lose(parent)
		}
		above := f.list(foreign)
		f.refusesToSweep(ErrUnknownCodec, root)
		f.lose(above)
		if f.Layout().Format == flatfs.CASL {
			parent := f.put(cid.DagJOSE, []byte("its links are encrypted"))
			f.refusesToSweep(ErrUnknownCodec, root)
			f.lose(parent)
		}
		f.corrupt(old)
		f.age()
		f.list(old)
		f.refusesToSweep(flatfs.ErrCorrupt, root)
	})
}

func TestAHalfWrittenDAGOrADamagedLeafDoesNotStopCollect(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root, garbage := f.raw("root"), f.raw("garbage")
		f.age()
		leaf := f.raw("leaf")
		f.list(leaf, cidOf(cid.DagCBOR, multihash.SHA2_256, []byte("still to come")))
		f.corrupt(leaf)
		if got := must(f.sweep(root)); f.has(garbage) || got.Recent.Blocks != 2 {
			t.Errorf("got %+v", got)
		}
	})
}

// watched counts the bytes that are streamed, and calls listing ahead of each listing.
type watched struct {
	backend.Backend
	streamed *atomic.Int64
	listing  func()
}

func (f fixture) watched(streamed *atomic.Int64, listing func()) fixture {
	return f.wrapped(func(b backend.Backend) backend.Backend { return watched{b, streamed, listing} })
}

func (w watched) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	w.listing()
	return w.Backend.List(ctx, opts)
}

func (w watched) Open(ctx context.Context, path string) (backend.File, error) {
	file, err := w.Backend.Open(ctx, path)
	return countedFile{file, w.streamed}, err
}

type countedFile struct {
	backend.File
	read *atomic.Int64
}

func (c countedFile) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func TestALargeBlobIsStreamedIfRecentAndUnreadIfARoot(t *testing.T) {
	const size = 4 * links.MaxSniffed
	f := newFixture(t)
	root, garbage := f.put(cid.Raw, append([]byte("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"), make([]byte, size)...)), f.raw("garbage")
	f.age()
	f.put(cid.Raw, noise(1, size))
	var (
		streamed      atomic.Int64
		before, after runtime.MemStats
	)
	sweeper := f.watched(&streamed, func() {})
	runtime.ReadMemStats(&before)
	must(sweeper.sweep(root))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; f.has(garbage) || allocated > size/2 || streamed.Load() > size+size/100 {
		t.Errorf("allocated %d bytes and read %d", allocated, streamed.Load())
	}
}

func TestAParentThatIsPutWhileCollectRuns(t *testing.T) {
	for _, format := range []flatfs.Format{flatfs.CASL, flatfs.FlatFS} {
		for at, inTime := 1, true; inTime; at++ {
			f := openFixture(t, t.TempDir(), format)
			root, child := f.raw("root"), f.raw("child")
			f.age()
			f.list(cidOf(cid.DagCBOR, multihash.SHA2_256, cborList(child))) // an import starts at the top
			listings := 0
			inTime = false
			_, err := f.watched(new(atomic.Int64), func() {
				if listings++; listings == at {
					inTime = f.has(child)
					f.list(child)
				}
			}).sweep(root)
			if inTime && (err != nil || !f.has(child)) || !inTime && !errors.Is(err, flatfs.ErrNotFound) {
				t.Errorf("%s, put before listing %d: got %v; the child was there: %v, and is: %v", format, at, err, inTime, f.has(child))
			}
		}
	}
}

func TestADamagedParentThatIsPutWhileCollectRuns(t *testing.T) {
	for at, inTime := 1, true; inTime; at++ {
		f := openFixture(t, t.TempDir(), flatfs.FlatFS)
		root, child := f.raw("root"), f.raw("child")
		f.age()
		listings := 0
		inTime = false
		_, err := f.watched(new(atomic.Int64), func() {
			if listings++; listings == at {
				inTime = f.has(child)
				f.corrupt(f.list(child))
			}
		}).sweep(root)
		if !errors.Is(err, flatfs.ErrCorrupt) || f.has(child) != inTime {
			t.Errorf("put before listing %d: got %v; the child was there: %v, and is: %v", at, err, inTime, f.has(child))
		}
	}
}

func TestAReportListsTheStoreTwice(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root, child := f.raw("root"), f.raw("child")
		f.raw("garbage")
		f.age()
		f.list(child)
		listings := 0
		store := f.watched(new(atomic.Int64), func() { listings++ }).Store
		listings = 0
		got := must(Collect(t.Context(), store, []cid.Cid{root}, CollectOptions{}))
		if listings != 2 || got.Live.Blocks != 1 || got.Recent.Blocks != 2 || got.Garbage.Blocks != 1 {
			t.Errorf("%d listings gave %+v", listings, got)
		}
	})
}

func TestAnUnmountedShardStopsCollect(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root, child := f.raw("root"), f.raw("child")
		f.age()
		shard := filepath.Dir(storetest.OSPath(f.Backend(), must(f.Path(t.Context(), f.list(child)))))
		check(os.RemoveAll(shard))
		if err := os.Symlink(filepath.Join(t.TempDir(), "unmounted"), shard); err != nil {
			t.Skip(err)
		}
		if got, err := f.sweep(root); err == nil || !f.has(child) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func FuzzMentions(f *testing.F) {
	f.Add([]byte("text "), uint32(0))
	f.Add([]byte("bafkqaaa 0x"), uint32(64*cidscan.MaxLength-20))
	wanted := rawCID([]byte("wanted"))
	index := newDigestIndex()
	index.add(wanted)
	index.finish()
	f.Fuzz(func(t *testing.T, around []byte, padding uint32) {
		for _, mention := range []string{string(wanted.Hash()[2:]), cid.NewCidV0(wanted.Hash()).String(), fmt.Sprintf("%#x", wanted.Bytes())} {
			finder := newMentionFinder(t.Context(), index)
			data := slices.Concat(make([]byte, padding%(1<<19)), around, []byte(" "+mention+" "), around)
			must(io.Copy(finder, struct{ io.Reader }{bytes.NewReader(data)}))
			if got := finder.finish(); !slices.Equal(got, []cid.Cid{wanted}) {
				t.Errorf("%q: found %v", mention, got)
			}
		}
	})
}
