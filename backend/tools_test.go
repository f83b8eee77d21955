package backend_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/owner"
	"github.com/caslfs/flatfs/internal/testkit/memory"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

var must = storetest.Must

// opener opens the same files each time.
type opener func() backend.Backend

func inMemory(*testing.T) opener {
	files := memory.New()
	return func() backend.Backend { return files.Reopen() }
}

// described has a Location that reads well in a message, and is no path.
type described struct{ backend.Backend }

func (d described) Location(path string) string {
	return fmt.Sprintf("the file %q", d.Backend.Location(path))
}

func openDescribed(t *testing.T, dir string) backend.Backend {
	b, err := flatfs.OpenFolder(dir, flatfs.Options{Create: true})
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return described{b}
}

func onDisk(t *testing.T) opener {
	dir := t.TempDir()
	return func() backend.Backend { return openDescribed(t, dir) }
}

func (open opener) store(t *testing.T, format flatfs.Format) *flatfs.Store {
	store, err := flatfs.NewStore(t.Context(), open(), flatfs.Options{Create: true, Layout: flatfs.Layout{Format: format}})
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// The tools must need no trait, and must not take Location for a path.
func TestTheToolsNeedNoMoreThanTheContract(t *testing.T) {
	for kind, place := range map[string]func(*testing.T) opener{"zero traits": inMemory, "described disk": onDisk} {
		for format, other := range map[flatfs.Format]flatfs.Format{flatfs.CASL: flatfs.FlatFS, flatfs.FlatFS: flatfs.CASL} {
			t.Run(kind+"/"+string(format), func(t *testing.T) {
				t.Chdir(t.TempDir())
				tour(t, place(t), place(t), format, other)
				if made, err := os.ReadDir("."); err != nil || len(made) > 0 {
					t.Errorf("the working directory has %v, %v", made, err)
				}
			})
		}
	}
}

// tour adds, collects, damages, repairs and converts a file.
func tour(t *testing.T, first, second opener, format, other flatfs.Format) {
	ctx, content := t.Context(), noise(1, 1<<20)
	store := first.store(t, format)
	root, err := dag.AddReader(ctx, store, bytes.NewReader(content), dag.AddOptions{Chunker: "size-65536"})
	must(t, err)
	large, err := store.PutReader(ctx, bytes.NewReader(noise(2, 20<<20))) // which is staged
	must(t, err)
	roots := []cid.Cid{root, large}
	wantWhole := func(store *flatfs.Store) {
		t.Helper()
		var read bytes.Buffer
		must(t, errors.Join(store.Check(ctx), store.Scrub(ctx), dag.Cat(ctx, store, root, &read)))
		if size, err := store.Size(ctx, large); !bytes.Equal(read.Bytes(), content) || size != 20<<20 {
			t.Fatalf("the file has %d bytes, and the large block %d, %v", read.Len(), size, err)
		}
	}
	wantWhole(store)

	_, err = store.Put(ctx, []byte("garbage"))
	must(t, err)
	time.Sleep(50 * time.Millisecond) // a few ticks of the file system's clock
	collected, err := dag.Collect(ctx, store, roots, dag.CollectOptions{Delete: true, Grace: dag.NoGrace})
	if err != nil || collected.Garbage.Blocks != 1 || collected.Live.Blocks != 18 {
		t.Fatalf("Collect: %+v, %v", collected, err)
	}
	if stats, err := fsck.Stat(ctx, store, nil); err != nil || stats.Blocks != 18 {
		t.Fatalf("Stat: %+v, %v", stats, err)
	}

	var car bytes.Buffer
	must(t, dag.Export(ctx, store, roots, &car))
	for _, c := range roots {
		path, err := store.Path(ctx, c)
		must(t, err)
		must(t, store.Backend().Write(ctx, []backend.Write{{Paths: []string{path}, Data: []byte("rot")}}, backend.Sync))
	}
	if check, scrub := store.Check(ctx), store.Scrub(ctx); !errors.Is(check, flatfs.ErrCorrupt) || !errors.Is(scrub, flatfs.ErrCorrupt) {
		t.Fatalf("of a damaged store, Check gave %v and Scrub %v", check, scrub)
	}
	must(t, store.Close())
	b := first()
	if report, err := fsck.Verify(ctx, b, fsck.VerifyOptions{}); err != nil || report.Findings[fsck.Corrupt] != 2 {
		t.Fatalf("Verify: %+v, %v", report, err)
	}
	backup, err := fsck.FromCAR(&car)
	must(t, err)
	if outcome, err := fsck.Repair(ctx, b, fsck.RepairOptions{From: []fsck.Source{backup}}); err != nil || !outcome.Mended() {
		t.Fatalf("Repair: %+v, %v", outcome, err)
	}

	target, opts := second(), convert.Options{To: flatfs.Layout{Format: other}}
	if other == flatfs.CASL {
		opts.Roots = roots
	}
	_, intoErr := convert.Into(ctx, b, target, opts)
	_, inPlaceErr := convert.InPlace(ctx, b, opts)
	must(t, errors.Join(intoErr, inPlaceErr, b.Close(), target.Close()))
	wantWhole(first.store(t, other))
	wantWhole(second.store(t, other))
}

func TestConvertRefusesTheTempDirWhateverItIsCalled(t *testing.T) {
	source := storetest.New(t, t.TempDir(), flatfs.Layout{Format: flatfs.FlatFS}, 3)
	_, err := convert.Into(t.Context(), openDescribed(t, source.Dir), openDescribed(t, filepath.Join(source.Dir, backend.TempDir, "copy")),
		convert.Options{To: flatfs.Layout{Format: flatfs.CASL}})
	if err == nil {
		t.Error("it converted into a directory that Kubo empties")
	}
}

func TestAKuboRepoKeepsItsClaimWhateverTheStoreIsCalled(t *testing.T) {
	repo, blocks := t.TempDir(), t.TempDir()
	spec := fmt.Sprintf(`{"mounts":[{"mountpoint":"/blocks","path":%q,"shardFunc":"/repo/flatfs/shard/v1/next-to-last/2","type":"flatfs"}],"type":"mount"}`, blocks)
	for name, content := range map[string]string{"datastore_spec": spec, "config": "{}", "version": "18"} {
		must(t, os.WriteFile(filepath.Join(repo, name), []byte(content), 0o600))
	}
	b := openDescribed(t, blocks)
	must(t, owner.ClaimForKubo(t.Context(), b, repo))
	if err := dag.ReleaseClaim(t.Context(), b, repo); !errors.Is(err, dag.ErrKuboRepo) {
		t.Errorf("releasing the claim of a repo that uses the store: %v", err)
	}
}
