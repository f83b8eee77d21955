package fsck

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"
	"github.com/multiformats/go-multihash"
	"pgregory.net/rapid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var (
	flatFS   = flatfs.Layout{Format: flatfs.FlatFS}
	casl     = flatfs.Layout{Format: flatfs.CASL}
	numbered = storetest.Block
	must     = storetest.Must
)

func verify(f storetest.Tree) (report Report, found map[string]Kind) {
	f.T.Helper()
	found = map[string]Kind{}
	f.With(flatfs.Options{ReadOnly: true}, func(b backend.Backend) {
		var err error
		report, err = Verify(f.T.Context(), b, VerifyOptions{Found: func(f Finding) error { found[f.Path] = f.Kind; return nil }})
		must(f.T, err)
	})
	return report, found
}

func tryRepair(f storetest.Tree, opts RepairOptions) (outcome Outcome, err error) {
	f.With(flatfs.Options{ReadOnly: opts.DryRun, Exclusive: true}, func(b backend.Backend) { outcome, err = Repair(f.T.Context(), b, opts) })
	return outcome, err
}

func wantRepair(f storetest.Tree, opts RepairOptions, want map[Action]int64) {
	f.T.Helper()
	if got, err := tryRepair(f, opts); err != nil || !maps.Equal(got.Actions, want) {
		f.T.Fatalf("got %v, %v; want %v", got.Actions, err, want)
	}
}

func wantSound(f storetest.Tree, healthy int64) {
	f.T.Helper()
	if report, found := verify(f); !report.Sound() || report.Healthy != healthy {
		f.T.Fatalf("want %d healthy blocks and no damage, got %d and %v", healthy, report.Healthy, found)
	}
}

// copies offers each value under the CID of its key.
func copies(values map[string]string) []Source {
	return []Source{func(_ context.Context, _ []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) (err error) {
		for name, value := range values {
			err = errors.Join(err, offer(storetest.CID(cid.Raw, name), int64(len(value)), strings.NewReader(value)))
		}
		return err
	}}
}

// age spares the audit of the usage its wait for a writer.
func age(f storetest.Tree) {
	entries, _ := os.ReadDir(f.Dir)
	for _, entry := range entries {
		_ = os.Chtimes(f.Abs(entry.Name()), time.Time{}, time.Now().Add(-time.Hour))
	}
}

func messyStore(t *testing.T) (storetest.Tree, map[string]Kind) {
	f := storetest.New(t, t.TempDir(), flatFS, 10)
	keyPath := func(key string) string { path, _ := flatFS.KeyPath(datastore.RawKey("/" + key)); return path }
	keccak, _ := multihash.Encode(make([]byte, 28), multihash.KECCAK_224)
	legacy := keyPath(strings.ToUpper(storetest.CID(cid.DagCBOR, "old").String()[1:]))
	want := map[string]Kind{}
	for _, file := range []struct {
		path, content string
		kind          Kind
	}{
		{f.PathOf(numbered(0)), "flipped", Corrupt},
		{f.PathOf(numbered(1)), "", Empty},
		{"ZZ/" + path.Base(f.PathOf("wandered")), "wandered", Misplaced},
		{storetest.CID(cid.Raw, "loose").String(), "loose", Misplaced},
		{legacy, "old", Legacy},
		{f.Path(cid.NewCidV1(cid.Raw, keccak)), "?", Unverifiable},
		{keyPath("NOT_A_HASH"), "?", Unverifiable},
		{f.PathOf(numbered(2)) + ".bak", numbered(2), Stray},
		{storetest.CID(cid.Raw, "named only").String(), "other bytes", Stray},
		{"ZZ/.DS_Store", "x", Stray},
		{"ZZ/put-123", "half", Temp},
		{".temp/temp-456", "half", Temp},
		{"SHARDING", "", BadMarker},
	} {
		f.Write(file.path, file.content)
		want[file.path] = file.kind
	}
	f.Write(f.PathOf(""), "")
	return f, want
}

func TestVerifyTellsTheKindsApartAndChangesNothing(t *testing.T) {
	f, want := messyStore(t)
	before := f.Files()
	report, got := verify(f)
	if !maps.Equal(got, want) || report.Healthy != 9 || report.Sound() {
		t.Errorf("got %+v\n%v\nwant %v", report, got, want)
	}
	if !maps.Equal(before, f.Files()) {
		t.Error("the store changed")
	}
}

func TestRepairFixesWhatItCanAndRestoresTheRestLater(t *testing.T) {
	f, _ := messyStore(t)
	before := f.Files()
	want := map[Action]int64{Rebuilt: 1, Moved: 3, Restored: 1, Quarantined: 1, SetAside: 2}
	from := copies(map[string]string{numbered(0): "a bad copy", numbered(1): numbered(1)})
	wantRepair(f, RepairOptions{DryRun: true, From: from}, want)
	if !maps.Equal(before, f.Files()) {
		t.Fatal("the dry run changed the store")
	}
	wantRepair(f, RepairOptions{From: from}, want)
	wantSound(f, 13)
	wantRepair(f, RepairOptions{}, nil)

	wantRepair(f, RepairOptions{From: copies(map[string]string{numbered(0): numbered(0)})}, map[Action]int64{Restored: 1})
	wantSound(f, 14)
	if after := f.Files(); after[LostFile] != "" || after[QuarantineFolder+"/"+path.Base(f.PathOf(numbered(0)))] != "flipped" {
		t.Errorf("the quarantine is wrong: %v", after)
	}
}

func TestRepairNeverDestroysBytes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := storetest.New(t, t.TempDir(), rapid.SampledFrom([]flatfs.Layout{flatFS, casl}).Draw(r, "layout"), 1)
		intact := map[string]bool{numbered(0): true}
		for i := 1; i < 4; i++ {
			canonical := f.PathOf(numbered(i))
			for _, dir := range []string{path.Dir(canonical), "x", "y"} {
				content := rapid.SampledFrom([]string{"absent", numbered(i), "", dir + numbered(i)}).Draw(r, "content")
				if content != "absent" {
					f.Write(dir+"/"+path.Base(canonical), content)
				}
				if content == numbered(i) {
					intact[content] = true
				}
			}
		}
		before := f.Files()
		_, err := tryRepair(f, RepairOptions{})
		must(t, err)
		wantSound(f, int64(len(intact)))
		after := slices.Collect(maps.Values(f.Files()))
		for name, content := range before {
			if content != "" && !slices.Contains(after, content) {
				r.Fatalf("the bytes of %s are gone", name)
			}
		}
	})
}

func TestRepairKeepsTheOnlyCopyBehindALinkedDirectory(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 1)
	if err := os.Symlink(path.Dir(f.PathOf(numbered(0))), f.Abs("latest")); err != nil {
		t.Skip(err)
	}
	wantRepair(f, RepairOptions{}, nil)
	if f.Files()[f.PathOf(numbered(0))] != numbered(0) {
		t.Fatal("the block is gone")
	}
}

func TestRepairStopsIfEveryBlockFails(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 0)
	for i := range 3 {
		f.Write(f.PathOf(numbered(i)), "encrypted")
	}
	before := f.Files()
	_, err := tryRepair(f, RepairOptions{From: copies(map[string]string{numbered(0): numbered(0)})})
	if !errors.Is(err, ErrAllCorrupt) || !maps.Equal(before, f.Files()) {
		t.Fatalf("got %v and %v", err, f.Files())
	}
	wantRepair(f, RepairOptions{Force: true}, map[Action]int64{Quarantined: 3})
}

func TestRepairRebuildsTheMarkerFromTheNames(t *testing.T) {
	for _, layout := range []flatfs.Layout{
		flatFS, {Format: flatfs.FlatFS, Shard: flatfs.NextToLast(3)}, {Format: flatfs.FlatFS, Shard: flatfs.Prefix(5)},
		{Format: flatfs.CASL, Shard: flatfs.Suffix(1), Extension: ".blk"},
	} {
		name, marker, _ := layout.Marker()
		damages := []string{"", "\x00\x00\x00", "nonsense"}
		if layout.Format == flatfs.FlatFS {
			damages = append(damages, "missing", "\ufeff"+string(marker))
		}
		for _, damage := range damages {
			f := storetest.New(t, t.TempDir(), layout, 5)
			if f.Write(name, damage); damage == "missing" {
				f.Remove(name)
			}
			f.Write("CI/"+path.Base(storetest.Tree{T: t, Layout: flatFS}.PathOf("odd")), "odd") // it fits prefix/2
			wantRepair(f, RepairOptions{}, map[Action]int64{Rebuilt: 1, Moved: 1})
			if got := f.Files()[name]; got != string(marker) {
				t.Errorf("%s, %q: got %q", layout, damage, got)
			}
		}
	}
}

func TestRepairRefusesWhatIsNotItsToFix(t *testing.T) {
	for name, want := range map[string]error{layout.ConvertingFile: flatfs.ErrConverting, flatfs.CASLFile: flatfs.ErrBadMarker} {
		f := storetest.New(t, t.TempDir(), casl, 2)
		f.Write(name, `{"casl":2}`)
		if _, err := tryRepair(f, RepairOptions{}); !errors.Is(err, want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRepairHealsACASLNameFromAnother(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 1)
	f.Write(f.Path(storetest.CID(cid.DagJSON, numbered(0))), "flipped")
	wantRepair(f, RepairOptions{}, map[Action]int64{Restored: 1})
	wantSound(f, 2)
}

// refusing cannot read one file, which root always could.
type refusing struct {
	backend.Backend
	file string
}

func (r refusing) Open(ctx context.Context, path string) (backend.File, error) {
	if path == r.file {
		return nil, fs.ErrPermission
	}
	return r.Backend.Open(ctx, path)
}

func TestAnUnreadableBlockStaysWhereItIs(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 2)
	before := f.Files()
	f.With(flatfs.Options{}, func(b backend.Backend) {
		got, err := Repair(t.Context(), refusing{b, f.PathOf(numbered(0))}, RepairOptions{})
		if err != nil || got.Findings[Unreadable] != 1 || got.Actions[Left] != 1 || got.Mended() {
			t.Errorf("got %+v, %v", got, err)
		}
	})
	after := f.Files()
	if delete(after, backend.UsageFile); !maps.Equal(before, after) { // repair counts again
		t.Errorf("the store changed from %v to %v", before, after)
	}
}

func TestUsageIsWrongOnlyBeyondWhatStockCounts(t *testing.T) {
	f := storetest.Tree{T: t, Dir: t.TempDir(), Layout: flatFS}
	ds, err := stock.CreateOrOpen(f.Dir, stock.IPFS_DEF_SHARD, false)
	must(t, err)
	for i := range 300 {
		must(t, ds.Put(t.Context(), flatfs.Key(storetest.CID(cid.Raw, numbered(i))), []byte(numbered(i))))
	}
	must(t, ds.Close())
	f.Write("notes.txt", strings.Repeat("x", 5<<20))
	wantSound(f, 300)

	for _, figure := range []string{"1", "99999999"} {
		f.Write("diskUsage.cache", `{"diskUsage":`+figure+`,"accuracy":"initial-exact"}`)
		age(f)
		if report, found := verify(f); report.Sound() || found["diskUsage.cache"] != WrongUsage {
			t.Fatalf("%s: got %v", figure, found)
		}
		wantRepair(f, RepairOptions{}, map[Action]int64{Recounted: 1})
		wantSound(f, 300)
	}
}

func TestVerifyFindsNoDamageBesideAWriter(t *testing.T) {
	f := storetest.New(t, t.TempDir(), flatFS, 50)
	store, err := flatfs.OpenStore(t.Context(), f.Dir, flatfs.Options{})
	must(t, err)
	defer store.Close()
	_, err = store.Usage(t.Context())
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for i := 100; ctx.Err() == nil; i++ {
			_, _ = store.Put(ctx, []byte(numbered(i)))
			_ = store.Delete(ctx, storetest.CID(cid.Raw, numbered(i-80)))
			time.Sleep(time.Millisecond)
		}
	}()
	var runs sync.WaitGroup // each waits for the writer to save its usage, so they overlap
	defer runs.Wait()
	for range 3 {
		time.Sleep(50 * time.Millisecond)
		runs.Go(func() {
			if _, found := verify(f); len(found) > 0 {
				t.Error(found)
			}
		})
	}
}

func TestRecoveryTakesNoStrayForATornBlock(t *testing.T) {
	for _, layout := range []flatfs.Layout{flatFS, casl} {
		f := storetest.New(t, t.TempDir(), layout, 1)
		f.With(flatfs.Options{}, func(b backend.Backend) {
			spy := &storetest.RecoverySpy{}
			_, err := Repair(t.Context(), spy.On(b), RepairOptions{})
			must(t, err)
			canonical := f.PathOf(numbered(0))
			for name, spared := range map[string]bool{canonical: false, canonical + ".gz": true, "notes/" + path.Base(canonical): true} {
				if whole, err := spy.Verify(name, strings.NewReader("other bytes")); whole != spared || err != nil {
					t.Errorf("%s: got %t, %v", name, whole, err)
				}
			}
			if whole, err := spy.Verify(canonical, strings.NewReader(numbered(0))); !whole || err != nil {
				t.Errorf("a whole block: got %t, %v", whole, err)
			}
		})
	}
}
