package fsck

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	stock "github.com/ipfs/go-ds-flatfs"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var oddCASL = flatfs.Layout{Format: flatfs.CASL, Shard: flatfs.Suffix(3), Extension: ".blk"}

// codecStore has a block under each of six codecs, three of which CASL must record.
func codecStore(t *testing.T, layout flatfs.Layout) (f storetest.Tree, blocks []string) {
	f = storetest.New(t, t.TempDir(), layout, 0)
	for i, codec := range []uint64{0x5501, 0x5502, 0x5503, cid.Raw, cid.DagProtobuf, cid.DagJSON} {
		f.Write(f.Path(storetest.CID(codec, numbered(i))), numbered(i))
		if blocks = append(blocks, numbered(i)); i < 3 && layout.Format == flatfs.CASL {
			f.Write(fmt.Sprint(".codecs/", i+1), fmt.Sprintf("%#x\n", codec))
		}
	}
	return f, blocks
}

// usable says why the store does not open, or find each block by its multihash.
func usable(f storetest.Tree, blocks []string) error {
	store, err := flatfs.OpenStore(f.T.Context(), f.Dir, flatfs.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer store.Close()
	for _, content := range blocks {
		if got, err := store.Datastore().Get(f.T.Context(), flatfs.Key(storetest.CID(cid.Raw, content))); string(got) != content {
			return fmt.Errorf("%q is %q: %w", content, got, err)
		}
	}
	return nil
}

// writable says why the store does not take blocks of new codecs, and then open again.
func writable(f storetest.Tree) error {
	store, err := flatfs.OpenStore(f.T.Context(), f.Dir, flatfs.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	blocks := []string{"new 0", "new 1", "new 2"}
	for i, content := range blocks {
		if err := store.PutBlock(f.T.Context(), storetest.CID(0x6600+uint64(i), content), []byte(content)); err != nil {
			return err
		}
	}
	return usable(f, blocks)
}

// wantVerifiedThenRepaired is what must hold of any store whose blocks are healthy.
func wantVerifiedThenRepaired(f storetest.Tree, blocks []string) {
	f.T.Helper()
	age(f)
	before, wasUsable := f.Files(), usable(f, blocks)
	report, found := verify(f)
	if report.Sound() && wasUsable != nil {
		f.T.Fatalf("it verifies, with %v, but: %v", found, wasUsable)
	}
	dry, err := tryRepair(f, RepairOptions{DryRun: true})
	if err != nil || !maps.Equal(before, f.Files()) || !report.Sound() && len(dry.Actions) == 0 {
		f.T.Fatalf("the dry run for %v: %v, %v", found, dry.Actions, err)
	}
	if outcome, err := tryRepair(f, RepairOptions{}); err != nil || !outcome.Mended() {
		f.T.Fatalf("the repair of %v: %v, %v", found, outcome.Actions, err)
	}
	wantSound(f, int64(len(blocks)))
	must(f.T, usable(f, blocks))
	after := slices.Collect(maps.Values(f.Files()))
	for name, content := range before {
		if content != "" && !slices.Contains(after, content) && name != "diskUsage.cache" && !strings.HasSuffix(name, ".session") {
			f.T.Fatalf("the bytes of %s are gone", name)
		}
	}
	must(f.T, writable(f))
}

func TestAnEmptyCodecFileIsFoundAndRepaired(t *testing.T) {
	f, blocks := codecStore(t, casl)
	f.Write(".codecs/1", "")
	if _, found := verify(f); !maps.Equal(found, map[string]Kind{".codecs": BadMarker}) {
		t.Errorf("got %v", found)
	}
	wantVerifiedThenRepaired(f, blocks)
}

func TestArchivesInTheRootOfAnUnmarkedTreeStayWhereTheyAre(t *testing.T) {
	for _, archives := range []int{1, 6, 20} {
		f, blocks := codecStore(t, casl)
		f.Remove(flatfs.CASLFile)
		for i := range archives {
			f.Write(storetest.CID(cid.DagProtobuf, numbered(i)).String()+".car", "an archive")
		}
		wantVerifiedThenRepaired(f, blocks)
		if report, _ := verify(f); report.Findings[Stray] != int64(archives) {
			t.Errorf("%d archives: got %v", archives, report.Findings)
		}
	}
}

func TestAnotherProgramsLayoutDoesNotVerify(t *testing.T) {
	f := storetest.Tree{T: t, Dir: t.TempDir()}
	f.Write(storetest.CID(cid.Raw, numbered(0)).String(), numbered(0))
	if report, found := verify(f); report.Sound() || report.Healthy != 1 {
		t.Errorf("got %+v and %v", report, found)
	}
}

func TestTwoMarkersAreFoundAndRepaired(t *testing.T) {
	for _, second := range []flatfs.Layout{casl, oddCASL} {
		for _, c := range []struct {
			inFlatFS, inCASL int
			want             flatfs.Layout
		}{{0, 0, flatFS}, {3, 0, flatFS}, {0, 3, second}, {3, 3, second}, {4, 2, flatFS}, {2, 4, second}} {
			t.Run(fmt.Sprintf("%s, %d and %d", second, c.inFlatFS, c.inCASL), func(t *testing.T) {
				f := storetest.New(t, t.TempDir(), flatFS, c.inFlatFS)
				other := storetest.New(t, f.Dir, second, 0)
				var blocks []string
				for i := range c.inFlatFS + c.inCASL {
					if blocks = append(blocks, numbered(i)); i >= c.inFlatFS {
						f.Write(other.Path(storetest.CID(0x5501, numbered(i))), numbered(i))
					}
				}
				wantVerifiedThenRepaired(f, blocks)
				if report, _ := verify(f); !report.Layout.Equal(c.want) {
					t.Errorf("it is now %s", report.Layout)
				}
				if c.want.Format == flatfs.FlatFS {
					ds, err := stock.Open(f.Dir, false)
					must(t, err)
					must(t, ds.Close())
				}
			})
		}
	}
}

func TestOfTwoMarkersKubosWins(t *testing.T) {
	f := storetest.New(t, t.TempDir(), oddCASL, 3)
	storetest.New(t, f.Dir, flatFS, 1)
	f.Write(f.PathOf("lost"), "flipped")
	wantRepair(f, RepairOptions{Fallback: flatFS}, map[Action]int64{Moved: 3, SetAside: 1, Quarantined: 1})
	if report, _ := verify(f); !report.Sound() || !report.Layout.Equal(flatFS) || report.Healthy != 3 {
		t.Errorf("got %+v", report)
	}
}

func TestARestoredBlockIsFoundByItsMultihash(t *testing.T) {
	f, blocks := codecStore(t, casl)
	f.Write(f.Path(storetest.CID(0x5501, numbered(0))), "flipped")
	wantRepair(f, RepairOptions{}, map[Action]int64{Quarantined: 1})
	must(t, os.RemoveAll(f.Abs(".codecs")))
	_, err := tryRepair(f, RepairOptions{From: copies(map[string]string{numbered(0): numbered(0)})})
	must(t, err)
	must(t, usable(f, blocks))
}

func TestAnUnreadableTempDirectoryFailsBothJobs(t *testing.T) {
	f, _ := codecStore(t, casl)
	f.With(flatfs.Options{}, func(b backend.Backend) {
		locked := (&storetest.RecoverySpy{Err: os.ErrPermission}).On(b) // root could read any .temp
		_, verifyErr := Verify(t.Context(), locked, VerifyOptions{})
		_, repairErr := Repair(t.Context(), locked, RepairOptions{})
		if !errors.Is(verifyErr, os.ErrPermission) || !errors.Is(repairErr, os.ErrPermission) {
			t.Errorf("got %v and %v", verifyErr, repairErr)
		}
	})
}

// corruptOne does one thing to a store's own files, or adds a stray, and says what.
func corruptOne(f storetest.Tree, random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	marker := func(l flatfs.Layout) string { _, content, _ := l.Marker(); return string(content) }
	someCID := storetest.CID(cid.DagProtobuf, fmt.Sprint(random.Int())).String()
	name := pick(flatfs.ShardingFile, flatfs.CASLFile, flatfs.CASLFile, flatfs.ReadmeFile, "diskUsage.cache",
		".codecs", ".codecs/1", ".codecs/2", ".codecs/3", ".codecs/4", ".codecs/5", ".codecs/x",
		".temp", ".temp/caslfs-X.session", ".temp/temp-1", ".quarantine", someCID+".car", someCID, "notes/"+someCID)
	if dir, _, nested := strings.Cut(name, "/"); nested {
		if info, err := os.Lstat(f.Abs(dir)); err == nil && !info.IsDir() {
			return "nothing"
		}
		must(f.T, os.MkdirAll(f.Abs(dir), 0o755))
	}
	must(f.T, os.RemoveAll(f.Abs(name)))
	how := pick("removed", "removed", "empty", "zeros", "text", "JSON", "huge", "valid", "valid", "directory", "dangling link", "looping link")
	switch how {
	case "directory":
		f.Write(name+"/inner", "inside "+name)
	case "dangling link", "looping link":
		// Those two could stand for a drive that is not mounted, or a writer that is alive.
		if name == ".quarantine" || strings.HasSuffix(name, ".session") || os.Symlink(map[bool]string{true: f.Abs(name), false: "nowhere"}[how == "looping link"], f.Abs(name)) != nil {
			how = "removed"
		}
	case "valid":
		f.Write(name, cmp.Or(map[string]string{
			flatfs.ShardingFile: pick(marker(flatFS), "/repo/flatfs/shard/v1/prefix/4\n"),
			flatfs.CASLFile:     pick(marker(casl), marker(oddCASL)),
		}[name], "0x7777\n"))
	case "removed":
	default:
		f.Write(name, map[string]string{"zeros": "\x00\x00\x00\x00", "text": "nonsense", "JSON": `{"casl":1}`, "huge": strings.Repeat("7", 100<<10)}[how])
	}
	return name + ": " + how
}

func TestAStoreThatVerifiesOpensAndRepairMakesItSo(t *testing.T) {
	for seed := range uint64(250) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 13))
			f, blocks := codecStore(t, []flatfs.Layout{flatFS, casl, casl, oddCASL}[random.IntN(4)])
			if f.Layout.Format == flatfs.CASL && random.IntN(3) == 0 {
				f.Remove(flatfs.CASLFile)
			}
			for range 1 + random.IntN(4) {
				t.Log(f.Layout, corruptOne(f, random))
			}
			wantVerifiedThenRepaired(f, blocks)
		})
	}
}
