package convert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"
	format "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var (
	flatFS   = flatfs.Layout{Format: flatfs.FlatFS}
	deeper   = flatfs.Layout{Format: flatfs.FlatFS, Shard: flatfs.NextToLast(3)}
	casl     = flatfs.Layout{Format: flatfs.CASL}
	numbered = storetest.Block
	must     = storetest.Must
)

// run converts in place if dir is the source's, through wrap if that is set.
func run(source storetest.Tree, dir string, opts Options, wrap func(backend.Backend) backend.Backend) (result Result, err error) {
	ctx := source.T.Context()
	storetest.Tree{T: source.T, Dir: dir}.With(flatfs.Options{Create: true, Exclusive: true}, func(target backend.Backend) {
		if wrap != nil {
			target = wrap(target)
		}
		if dir == source.Dir {
			result, err = InPlace(ctx, target, opts)
			return
		}
		source.With(flatfs.Options{ReadOnly: true}, func(b backend.Backend) { result, err = Into(ctx, b, target, opts) })
	})
	return result, err
}

func convert(source storetest.Tree, dir string, opts Options) (storetest.Tree, Result) {
	source.T.Helper()
	result, err := run(source, dir, opts, nil)
	must(source.T, err)
	return storetest.Tree{T: source.T, Dir: dir, Layout: opts.To}, result
}

// wantExactly holds a directory to a fresh store of numbered blocks, with some other files.
func wantExactly(f storetest.Tree, blocks int, others map[string]string) {
	f.T.Helper()
	name, marker, _ := f.Layout.Marker()
	want, got := map[string]string{name: string(marker)}, f.Files()
	for i := range blocks {
		want[f.PathOf(numbered(i))] = numbered(i)
	}
	if readme := f.Layout.Readme(); readme != nil && got[flatfs.ReadmeFile] != "" {
		want[flatfs.ReadmeFile] = string(readme)
	}
	maps.Copy(want, others)
	delete(got, backend.UsageFile)
	for name, content := range got {
		if wanted, ok := want[name]; !ok || wanted != content {
			f.T.Errorf("%s holds %q, want %q (%t)", name, content, wanted, ok)
		}
		delete(want, name)
	}
	if len(want) > 0 || f.T.Failed() {
		f.T.Fatalf("missing: %v", want)
	}
}

// wantWholeOrUnfinished is what must hold at every moment of a conversion.
func wantWholeOrUnfinished(t *testing.T, dir string, blocks int) (unfinished bool) {
	t.Helper()
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return false // a destination that nothing has been done to
	}
	wantWhole := func(who string, ds datastore.Datastore) {
		defer ds.Close()
		for i := range blocks {
			if value, err := ds.Get(t.Context(), flatfs.Key(storetest.CID(cid.Raw, numbered(i)))); string(value) != numbered(i) {
				t.Fatalf("%s opens the store, and block %d is %q, %v", who, i, value, err)
			}
		}
	}
	store, ourErr := flatfs.OpenStore(t.Context(), dir, flatfs.Options{ReadOnly: true})
	if ourErr == nil {
		wantWhole("flatfs", store.Datastore())
	}
	for _, shard := range []*stock.ShardIdV1{stock.NextToLast(2), stock.NextToLast(3)} {
		if ds, err := stock.CreateOrOpen(dir, shard, false); err == nil {
			wantWhole("go-ds-flatfs", ds)
		}
	}
	return errors.Is(ourErr, flatfs.ErrConverting)
}

func TestEveryPairOfLayouts(t *testing.T) {
	layouts := []flatfs.Layout{flatFS, deeper, casl, {Format: flatfs.CASL, Shard: flatfs.Prefix(9), Extension: ".data"}}
	for _, from := range layouts {
		for _, to := range layouts {
			source := storetest.New(t, t.TempDir(), from, 20)
			before := source.Files()
			linked, _ := convert(source, t.TempDir(), Options{To: to})
			wantExactly(linked, 20, nil)
			a, _ := os.Stat(source.Abs(source.PathOf(numbered(0))))
			b, _ := os.Stat(linked.Abs(linked.PathOf(numbered(0))))
			if !os.SameFile(a, b) || !maps.Equal(before, source.Files()) {
				t.Errorf("%s to %s: want hard links, and the source as it was", from, to)
			}
			renamed, result := convert(source, source.Dir, Options{To: to})
			wantExactly(renamed, 20, nil)
			got, _ := os.ReadDir(renamed.Dir)
			want, _ := os.ReadDir(linked.Dir)
			if result.Blocks != 20 || len(got) > len(want) {
				t.Errorf("%s to %s: got %+v, and %v in the root", from, to, result, got)
			}
		}
	}
}

// linkedStore has a dag-pb root over block 0 as raw, block 1 as raw and under an unknown codec, and a missing node.
func linkedStore(t *testing.T, dir string, blocks int) (f storetest.Tree, root cid.Cid, named map[string]string) {
	f = storetest.New(t, dir, flatFS, blocks)
	node, odd := merkledag.NodeWithData(nil), storetest.CID(0x55aa, numbered(1))
	for _, c := range []cid.Cid{storetest.CID(cid.Raw, numbered(0)), storetest.CID(cid.Raw, numbered(1)), odd, storetest.CID(cid.DagCBOR, "gone")} {
		must(t, node.AddRawLink(c.String(), &format.Link{Cid: c}))
	}
	f.Write(f.Path(node.Cid()), string(node.RawData()))
	to := storetest.Tree{T: t, Layout: casl}
	return f, node.Cid(), map[string]string{to.Path(node.Cid()): string(node.RawData()), to.Path(odd): numbered(1), ".codecs/1": "0x55aa\n"}
}

func TestRootsGiveTrueNames(t *testing.T) {
	source, root, named := linkedStore(t, t.TempDir(), 5)
	original := source.Files()
	for _, dir := range []string{t.TempDir(), source.Dir} {
		got, result := convert(source, dir, Options{To: casl, Roots: []cid.Cid{root}})
		wantExactly(got, 5, named)
		if result.Blocks != 6 || result.Named != 3 || result.Raw != 3 || result.Unwalked != 2 {
			t.Errorf("got %+v", result)
		}
	}
	back, _ := convert(source, source.Dir, Options{To: flatFS})
	wantExactly(back, 5, original)
}

func TestStraysNeverStopIt(t *testing.T) {
	source := storetest.New(t, t.TempDir(), flatFS, 6)
	to := storetest.Tree{T: t, Layout: casl}
	strays := map[string]string{"notes.txt": "n", source.PathOf(numbered(0)) + ".bak": "b", "deep/er/file": "d"}
	for name, content := range strays {
		source.Write(name, content)
	}
	source.Write(path.Dir(to.PathOf(numbered(1))), "a file where a directory must go")
	source.Write(to.PathOf(numbered(2))+"/inner", "a directory where a file must go")
	source.Write(to.PathOf(numbered(3)), "wrong bytes under the new name")
	source.Write(to.PathOf(numbered(4)), numbered(4))
	source.Write("ZZ/"+path.Base(source.PathOf(numbered(6))), numbered(6))
	source.Write(source.PathOf(numbered(7)), "damaged")
	before := slices.Collect(maps.Values(source.Files()))

	got, result := convert(source, source.Dir, Options{To: casl})
	others := maps.Clone(strays)
	others[to.PathOf(numbered(7))] = "damaged"
	for name, content := range got.Files() {
		if strings.HasPrefix(name, ".quarantine/") && slices.Contains(before, content) {
			others[name] = content
		}
	}
	wantExactly(got, 7, others)
	if len(others) != len(strays)+4 || result.Strays != 3 {
		t.Errorf("got %+v and %v", result, others)
	}
}

func TestAHealthyNameWinsWhenNamesMerge(t *testing.T) {
	source := storetest.New(t, t.TempDir(), casl, 20)
	for i := range 20 {
		source.Write(source.Path(storetest.CID(cid.DagJSON, numbered(i))), strings.ToUpper(numbered(i)))
	}
	for _, dir := range []string{t.TempDir(), source.Dir} {
		convert(source, dir, Options{To: flatFS})
		wantWholeOrUnfinished(t, dir, 20)
	}
}

func TestOtherKeysAreReshardedAndKeptFromCASL(t *testing.T) {
	source := storetest.New(t, t.TempDir(), flatFS, 5)
	source.Write("LL/HELLO.data", "value")
	for _, dir := range []string{source.Dir, t.TempDir()} {
		if _, err := run(source, dir, Options{To: casl}, nil); !errors.Is(err, flatfs.ErrInvalidKey) {
			t.Fatalf("got %v", err)
		}
	}
	got, _ := convert(source, source.Dir, Options{To: deeper})
	wantExactly(got, 5, map[string]string{"ELL/HELLO.data": "value"})
}

func TestDirectoriesWithNoMarker(t *testing.T) {
	for name, pathOf := range map[string]func(cid.Cid) string{
		"flatfs":    storetest.Tree{T: t, Layout: deeper}.Path,
		"rust-ipfs": storetest.Tree{T: t, Layout: flatfs.Layout{Format: flatfs.CASL, Extension: ".data"}}.Path,
		"flat":      cid.Cid.String,
		"flat .bin": func(c cid.Cid) string { return c.String() + ".bin" },
	} {
		t.Run(name, func(t *testing.T) {
			source := storetest.Tree{T: t, Dir: t.TempDir()}
			for i := range 10 {
				source.Write(pathOf(storetest.CID(cid.Raw, numbered(i))), numbered(i))
			}
			export := storetest.CID(cid.DagProtobuf, "root").String() + ".car"
			source.Write(export, "an archive")
			got, _ := convert(source, source.Dir, Options{To: casl})
			wantExactly(got, 10, map[string]string{export: "an archive"})
		})
	}
}

func TestAStoreThatHeliaWrote(t *testing.T) {
	const adapter = "../conformance/adapters/helia"
	if _, err := os.Stat(adapter + "/node_modules"); err != nil {
		t.Skip("needs `npm ci` in " + adapter)
	}
	source := storetest.Tree{T: t, Dir: filepath.Join(t.TempDir(), "helia")}
	var blocks []map[string]any
	for i := range 30 {
		blocks = append(blocks, map[string]any{"cid": storetest.CID(cid.Raw, numbered(i)).String(), "data": []byte(numbered(i))})
	}
	node := merkledag.NodeWithData([]byte("node"))
	blocks = append(blocks, map[string]any{"cid": node.Cid().String(), "data": node.RawData()})
	request, _ := json.Marshal(map[string]any{"id": 1, "op": "write", "dir": source.Dir, "blocks": blocks})
	command := exec.CommandContext(t.Context(), "node", adapter+"/adapter.mjs")
	command.Stdin = bytes.NewReader(append(request, '\n'))
	if output, err := command.CombinedOutput(); err != nil || bytes.Contains(output, []byte("error")) {
		t.Fatalf("%v: %s", err, output)
	}
	for dir, opts := range map[string]Options{t.TempDir(): {To: flatFS}, t.TempDir(): {To: casl, Roots: []cid.Cid{node.Cid()}}} {
		got, result := convert(source, dir, opts)
		wantExactly(got, 30, map[string]string{got.Path(node.Cid()): string(node.RawData())})
		if result.From.Format != flatfs.Helia || result.Unwalked != 0 {
			t.Errorf("got %+v", result)
		}
	}
	got, _ := convert(source, source.Dir, Options{To: flatFS})
	wantExactly(got, 30, map[string]string{got.Path(node.Cid()): string(node.RawData())})
}

func TestTheDestinationMustBeEmptyOrTheSameKindOfStore(t *testing.T) {
	source := storetest.New(t, t.TempDir(), flatFS, 5)
	other := storetest.Tree{T: t, Dir: t.TempDir()}
	other.Write("thesis.tex", "x")
	for _, target := range []storetest.Tree{other, storetest.New(t, t.TempDir(), deeper, 1)} {
		before := target.Files()
		if _, err := run(source, target.Dir, Options{To: casl}, nil); err == nil || !maps.Equal(before, target.Files()) {
			t.Errorf("got %v and %v", err, target.Files())
		}
	}
	got, _ := convert(source, storetest.New(t, t.TempDir(), casl, 8).Dir, Options{To: casl})
	wantExactly(got, 8, nil)
}

var errCut = errors.New("cut off")

// cutOff is a directory in which all changes fail from the nth on.
type cutOff struct {
	*disk.Disk
	left *atomic.Int64
	// at runs in place of that change.
	at func()
	// copies stands for a source on another file system.
	copies bool
}

func cutAt(n int, copies bool, at func()) func(backend.Backend) backend.Backend {
	return func(b backend.Backend) backend.Backend {
		c := cutOff{b.(*disk.Disk), new(atomic.Int64), at, copies}
		c.left.Store(int64(n))
		return c
	}
}

func (c cutOff) step(change func() error) error {
	left := c.left.Add(-1)
	if left >= 0 {
		return change()
	}
	if left == -1 && c.at != nil {
		c.at()
	}
	return errCut
}

func (c cutOff) Move(ctx context.Context, from, to string) error {
	if c.copies {
		return errors.ErrUnsupported
	}
	return c.step(func() error { return c.Disk.Move(ctx, from, to) })
}

func (c cutOff) Link(ctx context.Context, source backend.Backend, from, to string) error {
	if c.copies {
		return errors.ErrUnsupported
	}
	if wrapped, ok := source.(cutOff); ok {
		source = wrapped.Disk
	}
	return c.step(func() error { return c.Disk.Link(ctx, source, from, to) })
}

func (c cutOff) Write(ctx context.Context, writes []backend.Write, when backend.Durability) error {
	return c.step(func() error { return c.Disk.Write(ctx, writes, when) })
}

func (c cutOff) Duplicate(ctx context.Context, from, to string) error {
	return c.step(func() error { return c.Disk.Duplicate(ctx, from, to) })
}

func (c cutOff) Traits() backend.Traits { return storetest.WithLocal(c.Disk, c).Traits() }

func (c cutOff) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	return c.step(func() error { return c.Disk.Remove(ctx, paths, when) })
}

func TestItCanBeCutOffAtEveryStep(t *testing.T) {
	for _, to := range []flatfs.Layout{casl, deeper} {
		for _, mode := range []struct{ inPlace, copies bool }{{true, false}, {true, true}, {false, false}, {false, true}} {
			for n, err := 1, errCut; err != nil; n++ {
				source, root, others := linkedStore(t, t.TempDir(), 3)
				opts, dir := Options{To: to, Roots: []cid.Cid{root}}, source.Dir
				if to.Format == flatfs.FlatFS {
					opts.Roots, others = nil, map[string]string{storetest.Tree{T: t, Layout: to}.Path(root): source.Files()[source.Path(root)]}
				}
				if !mode.inPlace {
					dir = t.TempDir()
				}
				if _, err = run(source, dir, opts, cutAt(n, mode.copies, nil)); err != nil && !errors.Is(err, errCut) {
					t.Fatal(err)
				}
				if unfinished := wantWholeOrUnfinished(t, dir, 3); unfinished != (err != nil) {
					t.Fatalf("step %d: unfinished is %t after %v", n, unfinished, err)
				} else if unfinished {
					if _, err := run(source, dir, Options{To: flatfs.Layout{Format: flatfs.CASL, Extension: ".x"}}, nil); !errors.Is(err, flatfs.ErrConverting) {
						t.Fatalf("another conversion took it over: %v", err)
					}
				}
				got, _ := convert(source, dir, Options{To: to}) // without the roots, which Kubo can no longer list
				if err == nil && !mode.inPlace && to.Format == flatfs.CASL {
					continue // that was a second conversion, which has added raw names
				}
				wantExactly(got, 3, others)
			}
		}
	}
}

func FuzzDecodePlan(f *testing.F) {
	f.Add((&plan{Version: planVersion, From: describe(deeper), To: describe(casl), codecs: codecTable{{1, 2}}}).encode())
	f.Add((&plan{Version: planVersion, From: describe(flat), To: describe(casl), Names: []string{storetest.CID(cid.Raw, "").String()}}).encode())
	f.Fuzz(func(t *testing.T, content []byte) {
		if p, ok := decodePlan(content); ok {
			if _, err := p.back().Normalize(); err != nil && p.back().Format != flatfs.Helia && p.back() != flat {
				t.Fatalf("%+v has no way back", p)
			}
			if again, ok := decodePlan(p.encode()); !ok || again.To != p.To || !slices.Equal(again.codecs, p.codecs) {
				t.Fatalf("%+v came back as %+v", p, again)
			}
		}
	})
}
