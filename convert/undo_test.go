package convert

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func undo(f storetest.Tree, opts Options, wrap func(backend.Backend) backend.Backend) (result Result, err error) {
	f.With(flatfs.Options{Exclusive: true}, func(b backend.Backend) {
		if wrap != nil {
			b = wrap(b)
		}
		result, err = Undo(f.T.Context(), b, opts)
	})
	return result, err
}

// contents leaves out what the back end keeps for itself.
func contents(f storetest.Tree) map[string]string {
	files := f.Files()
	maps.DeleteFunc(files, func(name, _ string) bool {
		return name == backend.UsageFile || strings.HasPrefix(name, ".temp/") || strings.HasPrefix(name, ".caslfs/")
	})
	return files
}

func wantContents(f storetest.Tree, want map[string]string) {
	f.T.Helper()
	got := contents(f)
	for name, content := range want {
		if have, ok := got[name]; !ok || have != content {
			f.T.Errorf("%s holds %.40q (%t), want %.40q", name, have, ok, content)
		}
		delete(got, name)
	}
	if len(got) > 0 || f.T.Failed() {
		f.T.Fatalf("other files: %.40q", got)
	}
}

func isUnfinished(f storetest.Tree) bool {
	_, err := os.Stat(f.Abs(layout.ConvertingFile))
	return err == nil
}

// origin makes a source that has blocks 0 to 2, and gives the roots to convert it with.
type origin func(t *testing.T, dir string) (storetest.Tree, []cid.Cid)

var origins = map[string]origin{
	"flatfs": func(t *testing.T, dir string) (storetest.Tree, []cid.Cid) {
		f, root, _ := linkedStore(t, dir, 3)
		f.Write(flatfs.ReadmeFile, "what stock Kubo wrote")
		f.Write(f.PathOf("damaged"), "flipped")
		return f, []cid.Cid{root}
	},
	"casl": func(t *testing.T, dir string) (storetest.Tree, []cid.Cid) {
		f := storetest.New(t, dir, flatfs.Layout{Format: flatfs.CASL, Shard: flatfs.Suffix(1), Extension: ".blk"}, 3)
		f.Write(f.Path(storetest.CID(cid.DagJSON, numbered(0))), numbered(0))
		f.Write(f.Path(storetest.CID(0x55aa, "rare")), "rare")
		f.Write(".codecs/1", "0x55aa\n")
		return f, nil
	},
	"helia": func(t *testing.T, dir string) (storetest.Tree, []cid.Cid) {
		f := storetest.Tree{T: t, Dir: dir, Layout: flatfs.Layout{Format: flatfs.Helia, Shard: flatfs.Suffix(2), Extension: ".data"}}
		for i := range 3 {
			f.Write(layout.LikelyPaths(f.Layout, storetest.CID(cid.Raw, numbered(i)))[0], numbered(i))
		}
		return f, nil
	},
	"flat": func(t *testing.T, dir string) (storetest.Tree, []cid.Cid) {
		f := storetest.Tree{T: t, Dir: dir, Layout: flat}
		f.Write(cid.NewCidV0(storetest.CID(cid.Raw, numbered(0)).Hash()).String(), numbered(0))
		f.Write(storetest.CID(cid.DagCBOR, numbered(1)).String()+".bin", numbered(1))
		f.Write(storetest.CID(cid.Raw, numbered(1)).String(), numbered(1))
		f.Write(storetest.CID(cid.Raw, numbered(2)).String(), numbered(2))
		f.Write("notes.txt", "a stray")
		return f, nil
	},
}

func eachDirection(t *testing.T, test func(t *testing.T, build origin, to flatfs.Layout)) {
	for name, build := range origins {
		for _, to := range []flatfs.Layout{casl, deeper} {
			t.Run(fmt.Sprintf("%s to %s", name, to.Format), func(t *testing.T) { test(t, build, to) })
		}
	}
}

func optionsFor(to flatfs.Layout, roots []cid.Cid) Options {
	if to.Format == flatfs.FlatFS {
		roots = nil
	}
	return Options{To: to, Roots: roots}
}

// Each undo is cut off one step later than the one before, until one gets through.
func TestUndoRestoresEveryNameFromEveryStep(t *testing.T) {
	eachDirection(t, func(t *testing.T, build origin, to flatfs.Layout) {
		for _, copies := range []bool{false, true} {
			for n := 1; ; n++ {
				f, roots := build(t, t.TempDir())
				before := contents(f)
				if _, err := run(f, f.Dir, optionsFor(to, roots), cutAt(n, copies, nil)); err == nil {
					break
				}
				for m := 0; isUnfinished(f); m++ {
					result, err := undo(f, Options{}, cutAt(m, copies, nil))
					if err != nil && !errors.Is(err, errCut) || err == nil && (!result.Undone || result.Blocks < 3) {
						t.Fatalf("steps %d and %d: %+v, %v", n, m, result, err)
					}
					if f.Layout.Format == flatfs.FlatFS {
						wantWholeOrUnfinished(t, f.Dir, 3)
					}
				}
				got := contents(f)
				for _, leftover := range []string{layout.SpareMarkerFile, ".codecs/1"} { // of a cut after the end
					if _, ok := got[leftover]; ok && before[leftover] == "" {
						f.Remove(leftover)
					}
				}
				wantContents(f, before)
			}
		}
	})
}

func TestAConversionCanBeFinishedAfterAnUndoWasCutOff(t *testing.T) {
	eachDirection(t, func(t *testing.T, build origin, to flatfs.Layout) {
		whole, roots := build(t, t.TempDir())
		convert(whole, whole.Dir, optionsFor(to, roots))
		for m := 0; ; m++ {
			f, _ := build(t, t.TempDir())
			opts := optionsFor(to, roots)
			opts.Commit = func() error { return errCut }
			if _, err := run(f, f.Dir, opts, nil); !errors.Is(err, errCut) {
				t.Fatal(err)
			}
			if _, err := undo(f, Options{}, cutAt(m, false, nil)); err == nil {
				break
			}
			convert(f, f.Dir, Options{To: to})
			wantContents(f, contents(whole))
		}
	})
}

func TestConvertingToTheOldLayoutReverses(t *testing.T) {
	f, _ := origins["casl"](t, t.TempDir())
	before := contents(f)
	if _, err := run(f, f.Dir, Options{To: flatFS}, cutAt(6, false, nil)); !errors.Is(err, errCut) {
		t.Fatal(err)
	}
	if _, result := convert(f, f.Dir, Options{To: f.Layout}); !result.Undone || result.Raw != 0 {
		t.Errorf("got %+v", result)
	}
	wantContents(f, before)
	if _, err := undo(f, Options{}, nil); !errors.Is(err, ErrNothingToUndo) {
		t.Errorf("got %v", err)
	}
}

func TestUndoOpensADestinationWithAllThatItHad(t *testing.T) {
	source := storetest.New(t, t.TempDir(), flatFS, 6)
	for _, had := range []int{0, 2} {
		for n := 1; ; n++ {
			target := storetest.Tree{T: t, Dir: t.TempDir(), Layout: casl}
			if had > 0 {
				storetest.New(t, target.Dir, casl, had)
			}
			if _, err := run(source, target.Dir, Options{To: casl}, cutAt(n, true, nil)); err == nil {
				break
			} else if !isUnfinished(target) {
				continue
			}
			if _, err := run(target, target.Dir, Options{To: casl}, nil); !errors.Is(err, flatfs.ErrConverting) {
				t.Fatalf("a part of a copy passed for a finished conversion: %v", err)
			}
			_, err := undo(target, Options{}, nil)
			must(t, err)
			store, err := flatfs.OpenStore(t.Context(), target.Dir, flatfs.Options{ReadOnly: true})
			must(t, err)
			must(t, errors.Join(store.Check(t.Context()), store.Close()))
			wantWholeOrUnfinished(t, target.Dir, had)
		}
	}
}

// firstReleasePlan leaves a store as the first release did: with this plan, and no marker.
func firstReleasePlan(f storetest.Tree, from, to string) {
	f.Write(layout.ConvertingFile, fmt.Sprintf(`{"converting":1,"from":%s,"to":%s}`+"\n", from, to))
	f.Remove(layout.MarkerFiles[f.Layout.Format])
}

const (
	flatFSInPlan = `{"format":"flatfs","shard":"next-to-last/2","extension":".data"}`
	caslInPlan   = `{"format":"casl","shard":"next-to-last/2"}`
)

func TestAPlanOfTheFirstReleaseGoesEitherWay(t *testing.T) {
	for _, to := range []flatfs.Layout{flatFS, casl} {
		f, root, named := linkedStore(t, t.TempDir(), 4)
		node := f.Files()[f.Path(root)]
		f, _ = convert(f, f.Dir, Options{To: casl, Roots: []cid.Cid{root}})
		firstReleasePlan(f, caslInPlan, flatFSInPlan)
		asFlatFS := storetest.Tree{T: t, Dir: f.Dir, Layout: flatFS}
		for _, c := range []cid.Cid{root, storetest.CID(cid.Raw, numbered(0))} {
			asFlatFS.Write(asFlatFS.Path(c), f.Files()[f.Path(c)])
			f.Remove(f.Path(c))
		}
		// That plan has no codecs, and the roots give them back.
		got, _ := convert(f, f.Dir, optionsFor(to, []cid.Cid{root}))
		if to.Format == flatfs.FlatFS {
			named = map[string]string{got.Path(root): node}
		}
		wantExactly(got, 4, named)
	}
}

func TestAPlanCannotNameFilesOutsideTheStore(t *testing.T) {
	name := storetest.CID(cid.Raw, "").String()
	for _, p := range []plan{
		{From: describe(flat), Names: []string{"../" + name}},
		{From: describe(flat), Names: []string{"/" + name}},
		{From: describe(flat), Names: []string{flatfs.CASLFile}},
		{From: planLayout{flatfs.Helia, "suffix/2", "/../../x"}},
	} {
		p.Version, p.To = planVersion, describe(casl)
		if _, ok := decodePlan(p.encode()); ok {
			t.Errorf("%+v is accepted", p)
		}
	}
}
