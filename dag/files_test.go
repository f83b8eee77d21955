package dag

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/links"
)

func (f fixture) extract(root cid.Cid, target string, overwrite bool) (problems []error, err error) {
	err = Extract(f.t.Context(), f.Store, root, target, ExtractOptions{
		Overwrite: overwrite,
		Problem:   func(_ string, err error) { problems = append(problems, err) },
	})
	return problems, err
}

func wantTree(t *testing.T, root string, want tree) {
	t.Helper()
	if got := readTree(root); !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestAnInsertStoresFewChunks(t *testing.T) {
	original := noise(1, 8<<20)
	edited := slices.Insert(slices.Clone(original), 1<<20, []byte("inserted")...)
	for chunker, shifts := range map[string]bool{"buzhash": false, "rabin": false, "size-262144": true} {
		f := newFixture(t)
		f.file(original, chunker)
		before := len(f.files())
		var out bytes.Buffer
		check(Cat(t.Context(), f.Store, f.file(edited, chunker), &out))
		added := len(f.files()) - before
		t.Logf("%s: %d blocks, and %d more after the insert", chunker, before, added)
		if added > 4 != shifts || !bytes.Equal(out.Bytes(), edited) {
			t.Errorf("%s added %d blocks, or changed the file", chunker, added)
		}
	}
}

func TestAddLeavesOutTheStore(t *testing.T) {
	source := tree{"a": "a"}.write(t)
	want := must(Add(t.Context(), newFixture(t).Store, source, AddOptions{}))
	inside := openFixture(t, filepath.Join(source, ".casl"), flatfs.CASL)
	if got := must(Add(t.Context(), inside.Store, source, AddOptions{})); got != want {
		t.Errorf("root %s, want %s", got, want)
	}
}

func TestAddRefusesBadInput(t *testing.T) {
	f := newFixture(t)
	cut := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if c, err := AddReader(t.Context(), f.Store, cut, AddOptions{}); err == nil {
		t.Errorf("a source that was cut short became %s", c)
	}
	for _, chunker := range []string{"size-0", "size-9999999", "rabin-0", "rabin-47", "rabin--5", "fast"} {
		if CheckChunker(chunker) == nil {
			t.Errorf("%s was accepted", chunker)
		}
	}
}

func TestExtractStaysInsideItsTarget(t *testing.T) {
	for _, overwrite := range []bool{false, true} {
		f := newFixture(t)
		outer := tree{"safe/kept": "kept", "out/folder": "-> ../safe", "out/file": "-> ../safe/kept"}.write(t)
		evil := f.raw("evil")
		inner := f.dir(named("kept", evil), named("new", evil))
		root := f.dir(
			named("..", inner), named(".", inner), named("", evil), named("../safe/new", evil), named("a\x00b", evil),
			named(filepath.Join(outer, "absolute"), evil), named("twice", f.symlink("../safe")), named("twice", inner),
			named("twice/new", evil), named("folder", inner), named("file", evil), named("fine", evil))
		problems, err := f.extract(root, filepath.Join(outer, "out"), overwrite)
		want, count := tree{"safe/": "", "safe/kept": "kept", "out/": "", "out/fine": "evil", "out/twice": "-> ../safe"}, 10
		if maps.Copy(want, tree{"out/folder": "-> ../safe", "out/file": "-> ../safe/kept"}); overwrite {
			delete(want, "out/folder")
			maps.Copy(want, tree{"out/folder/": "", "out/folder/kept": "evil", "out/folder/new": "evil", "out/file": "evil"})
			count = 8
		}
		wantTree(t, outer, want)
		if !errors.Is(err, ErrIncomplete) || len(problems) != count {
			t.Errorf("%v: %v", err, problems)
		}
	}
}

func TestExtractRecoversWhatItCan(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		holed, lost := f.file([]byte("aabbccdd"), "size-2"), f.raw("lost")
		root := f.dir(named("holed", holed), named("lost", lost), named("whole", cidOf(cid.Raw, multihash.IDENTITY, []byte("inline"))))
		f.lose(lost)
		f.lose(rawCID([]byte("bb")))
		f.corrupt(rawCID([]byte("dd")))

		out := tree{"holed": "the only good copy"}.write(t)
		problems, err := f.extract(root, out, true)
		wantTree(t, out, tree{"holed": "the only good copy", "holed.partial": "aa\x00\x00cc\x00\x00", "whole": "inline"})
		if !errors.Is(err, ErrIncomplete) || len(problems) != 3 || !errors.Is(problems[1], flatfs.ErrCorrupt) {
			t.Errorf("%v: %v", err, problems)
		}
		var text bytes.Buffer
		if err := Cat(t.Context(), f.Store, holed, &text); !errors.Is(err, flatfs.ErrNotFound) || text.String() != "aa" {
			t.Errorf("cat gave %q, %v", &text, err)
		}
	})
}

func TestExtractKeepsAnExistingFile(t *testing.T) {
	f, out := newFixture(t), tree{"file": "mine"}.write(t)
	if problems, _ := f.extract(f.raw("theirs"), filepath.Join(out, "file"), false); len(problems) != 1 || !errors.Is(problems[0], fs.ErrExist) {
		t.Errorf("problems: %v", problems)
	}
	wantTree(t, out, tree{"file": "mine"})
}

func TestExtractAppliesModesAndTimes(t *testing.T) {
	f, out, when := newFixture(t), filepath.Join(t.TempDir(), "out"), time.Unix(1_000_000_000, 0)
	file := f.node(unixfs.FilePBDataWithStat([]byte("x"), 1, 0o700|fs.ModeSetuid, when))
	must(f.extract(f.node(unixfs.FolderPBDataWithStat(0o700, when), named("file", file)), out, false))
	for _, path := range []string{out, filepath.Join(out, "file")} {
		if info := must(os.Stat(path)); info.Mode()&^fs.ModeDir != 0o700 || !info.ModTime().Equal(when) {
			t.Errorf("%s: %v, %v", path, info.Mode(), info.ModTime())
		}
	}
}

func TestInterruptionLeavesNothingHalfDone(t *testing.T) {
	f, out := newFixture(t), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	err := Extract(ctx, f.Store, f.file(noise(1, 1000), "size-10"), filepath.Join(out, "file"), ExtractOptions{Progress: func(int64) { cancel() }})
	if wantTree(t, out, tree{}); !errors.Is(err, context.Canceled) {
		t.Errorf("extract: %v", err)
	}
	ctx, cancel = context.WithCancel(t.Context())
	if c, err := Add(ctx, f.Store, tree{"a/b": "b", "c": "c"}.write(t), AddOptions{Progress: func(int64) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("add: %s, %v", c, err)
	}
}

func TestSharingCannotMakeReadsEndless(t *testing.T) {
	f := newFixture(t)
	twoEmptyParts := unixfs.NewFSNode(unixfs.TFile)
	twoEmptyParts.AddBlockSize(0)
	twoEmptyParts.AddBlockSize(0)
	file, dir := f.raw(""), f.dir()
	for range 100 {
		file = f.node(must(twoEmptyParts.GetBytes()), named("", file), named("", file))
		dir = f.dir(named("a", dir), named("b", dir))
	}
	check(Cat(t.Context(), f.Store, file, io.Discard))
	out := filepath.Join(t.TempDir(), "out")
	if _, err := f.extract(dir, out, false); err == nil || !strings.Contains(err.Error(), "unfolds") {
		t.Errorf("extract: %v", err)
	}
	if _, err := os.Lstat(out); err == nil {
		t.Error("the target was created")
	}
}

func TestRoots(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		file, loose := f.file(noise(1, 1000), "size-100"), f.raw("loose")
		document := f.list(cidOf(cid.DagCBOR, multihash.IDENTITY, cborList(f.raw("behind an identity CID"))))
		// A file that merely looks like a node must not hide what it mentions.
		dir := f.dir(named("lookalike", f.put(cid.Raw, cborList(file))))
		got := map[cid.Cid]string{}
		roots := must(Roots(t.Context(), f.Store, RootsOptions{}))
		for _, root := range roots {
			got[root.CID] = root.Type
		}
		if !maps.Equal(got, map[cid.Cid]string{file: "file", loose: "raw", document: "dag-cbor", dir: "folder"}) || roots[0].Size != 1000 {
			t.Errorf("roots: %v", roots)
		}
	})
}

func FuzzBlocks(f *testing.F) {
	f.Add(cborList(rawCID(nil)))
	f.Add(unixfs.EmptyDirNode().RawData())
	f.Add([]byte(`[{"/":"bafkqaaa"}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeNode(data)
		codec, _ := links.Sniff(data)
		if _, err := links.Decode(codec, data); err != nil {
			t.Errorf("the sniffed codec does not decode: %v", err)
		}
	})
}
