package dag

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/boxo/ipld/unixfs/hamt"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func (f fixture) extractPromptly(root cid.Cid) (out string, problems int, err error) {
	f.t.Helper()
	out = filepath.Join(f.t.TempDir(), "out")
	err = promptly(f.t, func(ctx context.Context) error {
		return Extract(ctx, f.Store, root, out, ExtractOptions{Problem: func(string, error) { problems++ }})
	})
	return out, problems, err
}

// piece is a file, or a stretch of one, and its size.
type piece struct {
	cid  cid.Cid
	size int64
}

// join stores a file node over the parts.
func (f fixture) join(parts ...piece) (whole piece) {
	file, links := unixfs.NewFSNode(unixfs.TFile), []ipld.Link{}
	for _, p := range parts {
		file.AddBlockSize(uint64(p.size))
		links = append(links, named("", p.cid))
	}
	return piece{f.node(must(file.GetBytes()), links...), int64(file.FileSize())}
}

// doubled stores a file that is p, 2^times times over.
func (f fixture) doubled(p piece, times int) piece {
	for range times {
		p = f.join(p, p)
	}
	return p
}

func TestAMissingByteThatIsRepeatedIsOneGap(t *testing.T) {
	f := newFixture(t)
	missing := piece{rawCID([]byte("?")), 1}
	for _, times := range []int{40, 62} {
		out, problems, err := f.extractPromptly(f.doubled(missing, times).cid)
		if wantTree(t, filepath.Dir(out), tree{}); !errors.Is(err, ErrIncomplete) || problems != 1 {
			t.Errorf("%d problems, %v", problems, err)
		}
	}

	gap := f.doubled(missing, 24)
	file := f.join(piece{f.raw("a"), 1}, gap, piece{f.raw("b"), 1}, gap).cid
	out, problems, err := f.extractPromptly(f.dir(named("one", file), named("two", file)))
	zeros := make([]byte, gap.size)
	for _, name := range []string{"one.partial", "two.partial"} {
		if !bytes.Equal(must(os.ReadFile(filepath.Join(out, name))), slices.Concat([]byte("a"), zeros, []byte("b"), zeros)) {
			t.Errorf("%s has its bytes in the wrong places", name)
		}
	}
	if !errors.Is(err, ErrIncomplete) || problems != 2 {
		t.Errorf("%d problems, %v", problems, err)
	}
}

func numbered(count int, prefix string, c cid.Cid) (entries []ipld.Link) {
	for i := range count {
		entries = append(entries, named(prefix+strconv.Itoa(i), c))
	}
	return entries
}

func TestBlocksThatAreReadOverAndOverForLittleAreRefused(t *testing.T) {
	f := newFixture(t)
	one, large := piece{f.raw("x"), 1}, f.put(cid.Raw, noise(1, 4<<20))
	padded := f.join(append(slices.Repeat([]piece{{f.raw(""), 0}}, 10_000), one)...)
	shard := f.node(must(unixfs.HAMTShardData(nil, 256, hamt.HashMurmur3)))
	for range 25 {
		shard = f.node(must(unixfs.HAMTShardData([]byte{3}, 256, hamt.HashMurmur3)), named("00", shard), named("01", shard))
	}
	for name, root := range map[string]cid.Cid{
		"a byte among empty parts":        f.doubled(padded, 20).cid,
		"a large block of the wrong size": f.join(slices.Repeat([]piece{{large, 1}}, 40_000)...).cid,
		"a large block with unsafe names": f.dir(numbered(40_000, "../", large)...),
		"many names for empty parts":      f.dir(numbered(40_000, "", padded.cid)...),
		"a shard that is shared":          shard,
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := (fixture{f.Store, t}).extractPromptly(root); err == nil || !strings.Contains(err.Error(), "over and over") {
				t.Errorf("extract: %v", err)
			}
		})
	}
	err := promptly(t, func(ctx context.Context) error { return Cat(ctx, f.Store, f.doubled(padded, 20).cid, io.Discard) })
	if err == nil || !strings.Contains(err.Error(), "over and over") {
		t.Errorf("cat: %v", err)
	}
}

func TestALargeDamagedBlockIsNotReadForEachLink(t *testing.T) {
	f := newFixture(t)
	large := f.put(cid.DagProtobuf, noise(1, 4<<20))
	for _, root := range []cid.Cid{f.join(slices.Repeat([]piece{{large, 1}}, 40_000)...).cid, f.dir(numbered(40_000, "", large)...)} {
		check(os.WriteFile(storetest.OSPath(f.Backend(), must(f.Path(t.Context(), large))), noise(2, 4<<20), 0o644))
		if _, _, err := f.extractPromptly(root); !errors.Is(err, ErrIncomplete) {
			t.Error(err)
		}
	}
}

func TestOrdinaryRepeatsAreReadWhole(t *testing.T) {
	f := newFixture(t)
	// These are the most links for a byte that Add can make.
	row := f.file(make([]byte, maxFileLinks), "size-1")
	var out bytes.Buffer
	check(Cat(t.Context(), f.Store, f.join(slices.Repeat([]piece{{row, maxFileLinks}}, 600)...).cid, &out))
	if out.Len() != 600*maxFileLinks {
		t.Errorf("got %d bytes", out.Len())
	}
	copies, target := f.dir(numbered(40, "", f.file(noise(1, 256<<10), ""))...), t.TempDir()
	must(f.extract(copies, target, false))
	if problems, err := f.extract(copies, target, false); len(problems) != 40 || !errors.Is(err, ErrIncomplete) {
		t.Errorf("over its own files: %d problems, %v", len(problems), err)
	}
}

func TestDeeplyNestedIdentityCIDsAreRefusedQuickly(t *testing.T) {
	f := newFixture(t)
	child := f.raw("child")
	root := f.put(cid.DagCBOR, nested(child, 80_000))
	f.age()
	var car bytes.Buffer
	out := must(newCARWriter(&car, []cid.Cid{root}))
	check(out.write(root, must(f.Open(t.Context(), root))))
	check(out.Flush())

	for name, run := range map[string]func(context.Context) error{
		"export": func(ctx context.Context) error { return Export(ctx, f.Store, []cid.Cid{root}, io.Discard) },
		"gc": func(ctx context.Context) error {
			_, err := Collect(ctx, f.Store, []cid.Cid{root}, CollectOptions{})
			return err
		},
		"roots": func(ctx context.Context) (problem error) {
			_, err := Roots(ctx, f.Store, RootsOptions{Problem: func(err error) { problem = err }})
			return errors.Join(err, problem)
		},
	} {
		if err := promptly(t, run); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), "identity CID") || len(err.Error()) > 1000 {
			t.Errorf("%s: %.2000v", name, err)
		}
	}
	check(promptly(t, func(ctx context.Context) error {
		_, err := Import(ctx, newFixture(t).Store, must(NewCARReader(&car)))
		return err
	}))
}

func TestACancelledContextEndsWorkThatNeedsNoStore(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.list(cidOf(cid.DagCBOR, multihash.IDENTITY, []byte("\xff")))
	problems := 0
	_, err := Roots(ctx, f.Store, RootsOptions{Progress: func(int64) { cancel() }, Problem: func(error) { problems++ }})
	if !errors.Is(err, context.Canceled) || problems > 0 {
		t.Errorf("roots: %v, after %d problems", err, problems)
	}
	dir := merkledag.NodeWithData(unixfs.FolderPBData())
	check(dir.AddRawLink("name", &ipld.Link{Cid: rawCID(nil)}))
	if c, err := Resolve(ctx, f.Store, cidOf(cid.DagProtobuf, multihash.IDENTITY, dir.RawData()), "name"); !errors.Is(err, context.Canceled) {
		t.Errorf("resolve: %s, %v", c, err)
	}
}

func TestRootsThatRepeatALargeBlockAreImportedQuickly(t *testing.T) {
	data := cborList(slices.Repeat([]cid.Cid{cidOf(cid.Raw, multihash.IDENTITY, nil)}, 100_000)...)
	large := cidOf(cid.DagCBOR, multihash.SHA2_256, data)
	roots := []cid.Cid{cidOf(cid.Raw, multihash.IDENTITY, nil)}
	for i := range 5000 {
		roots = append(roots, large, cidOf(cid.DagCBOR, multihash.IDENTITY, cborList(large, cidOf(cid.Raw, multihash.IDENTITY, []byte(strconv.Itoa(i))))))
	}
	var car bytes.Buffer
	out := must(newCARWriter(&car, roots))
	check(out.write(large, inMemory(data)))
	check(out.Flush())
	check(promptly(t, func(ctx context.Context) error {
		_, err := Import(ctx, newFixture(t).Store, must(NewCARReader(&car)))
		return err
	}))
}
