package disk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

const volumeSize = 512 << 20

func eachFileSystem(t *testing.T, test func(*testing.T, *powercut.Volume)) {
	for _, fileSystem := range powercut.FileSystems {
		t.Run(fileSystem, func(t *testing.T) { test(t, powercut.New(t, fileSystem, volumeSize)) })
	}
}

// cut takes the power from under an open store. Close then only frees its descriptors.
func cut(v *powercut.Volume, store *flatfs.Store) {
	v.CommitJournal()
	v.PowerOff()
	_ = store.Close()
	v.Remount()
}

// cutWriter works on blocks of its own, and knows which of its calls are durable.
type cutWriter struct {
	store *flatfs.Store
	sync  bool
	rand  *rand.Rand
	first int
	next  int
	// durable and recent say whether each block must be present.
	durable, recent map[int]bool
}

func (w *cutWriter) step(ctx context.Context) error {
	old := w.first + w.rand.IntN(w.next-w.first+1)
	var puts, deletes []int
	switch roll := w.rand.IntN(100); {
	case roll < 2:
		return w.afterSync(w.store.Sync(ctx))
	case roll < 10:
		deletes = []int{old}
	case roll < 20:
		puts = []int{old}
	case roll < 28:
		for range 1 + w.rand.IntN(40) {
			w.next++
			puts = append(puts, w.next)
		}
		deletes = []int{old}
	default:
		w.next++
		puts = []int{w.next}
	}
	outcome := map[int]bool{}
	for _, n := range slices.Concat(puts, deletes) {
		outcome[n] = slices.Contains(puts, n)
		if present, known := w.durable[n]; known && present != outcome[n] {
			delete(w.durable, n)
		}
		delete(w.recent, n)
	}
	if err := w.apply(ctx, puts, deletes); err != nil {
		return err
	}
	maps.Copy(w.recent, outcome)
	if w.sync {
		return w.afterSync(nil)
	}
	return nil
}

func (w *cutWriter) apply(ctx context.Context, puts, deletes []int) (err error) {
	switch {
	case len(puts) == 0:
		return w.store.Delete(ctx, blockOf(deletes[0]).cid)
	case len(deletes) == 0:
		b := blockOf(puts[0])
		return w.store.PutBlock(ctx, b.cid, b.data)
	}
	batch := w.store.NewBatch()
	for _, n := range puts {
		b := blockOf(n)
		err = errors.Join(err, batch.PutBlock(ctx, b.cid, b.data))
	}
	return errors.Join(err, batch.Delete(ctx, blockOf(deletes[0]).cid), batch.Commit(ctx))
}

func (w *cutWriter) afterSync(err error) error {
	if err == nil {
		maps.Copy(w.durable, w.recent)
		clear(w.recent)
	}
	return err
}

// TestSeededPowerCuts cuts the power under running writers, under idle ones, and
// again during recovery.
func TestSeededPowerCuts(t *testing.T) {
	eachFileSystem(t, func(t *testing.T, v *powercut.Volume) {
		torn, durable, cuts := 0, 0, 0
		for seed := range powercut.Rounds(12) {
			s := setups[seed%12%len(setups)] // sync=false twice as often
			s.skipVerify = seed%5 == 4
			t.Run(fmt.Sprintf("%d,%s", seed, s), func(t *testing.T) {
				result := seededCut(t, v, s, uint64(seed))
				torn, durable, cuts = torn+result.torn, durable+result.durable, cuts+result.cuts
			})
		}
		t.Logf("%d cuts left %d torn files; %d acknowledged calls held", cuts, torn, durable)
		if torn == 0 || durable == 0 {
			t.Error("the cuts proved nothing")
		}
	})
}

type cutResult struct{ torn, durable, cuts int }

func seededCut(t *testing.T, v *powercut.Volume, s setup, seed uint64) (result cutResult) {
	random := rand.New(rand.NewPCG(seed, 0))
	dir := filepath.Join(v.Dir, "new", "store")
	defer func() { must(t, os.RemoveAll(filepath.Dir(dir))) }()
	store := s.open(t, dir)
	writers := make([]*cutWriter, 1+random.IntN(4))
	running, steps := seed%3 != 0, 20+random.IntN(150)
	var started, finished sync.WaitGroup
	for i := range writers {
		w := &cutWriter{store: store, sync: s.sync, rand: rand.New(rand.NewPCG(seed, uint64(i+1))),
			first: i << 20, next: i << 20, durable: map[int]bool{}, recent: map[int]bool{}}
		writers[i] = w
		started.Add(1)
		finished.Go(func() {
			for range steps {
				if err := w.step(t.Context()); err != nil {
					t.Error(err)
				}
			}
			started.Done()
			for extra := 0; running && extra < 1000 && w.step(t.Context()) == nil; extra++ {
				continue
			}
		})
	}
	started.Wait()
	v.CommitJournal()
	v.PowerOff()
	finished.Wait()
	_ = store.Close()
	v.Remount()
	result.cuts++

	eachBlock := func(visit func(w *cutWriter, n int)) {
		for _, w := range writers {
			for n := w.first; n <= w.next; n++ {
				visit(w, n)
			}
		}
	}
	eachBlock(func(_ *cutWriter, n int) {
		b := blockOf(n)
		if data, err := os.ReadFile(fileOf(t, dir, s.format, b)); err == nil && !bytes.Equal(data, b.data) {
			result.torn++
		}
	})
	if s.sync && result.torn > 0 {
		t.Errorf("a synced store has %d torn files", result.torn)
	}
	if seed%4 == 1 {
		store = s.open(t, dir)
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		cut(v, store)
		result.cuts++
	}

	// The reader recovers nothing, so it shows the store as it is at once after Open.
	for _, s.readOnly = range []bool{true, false} {
		store = s.open(t, dir)
		present := 0
		eachBlock(func(w *cutWriter, n int) {
			whole := wholeOrAbsent(t, store, blockOf(n))
			if want, known := w.durable[n]; known && whole != want {
				t.Fatalf("block %d: present is %v, but %v was acknowledged", n, whole, want)
			}
			if whole {
				present++
			}
		})
		for _, err := range store.All(t.Context()) {
			must(t, err)
			present--
		}
		if present != 0 {
			t.Errorf("the listing is off by %d", -present)
		}
		if s.readOnly {
			must(t, store.Close())
		}
	}
	wantTidy(t, store, dir)
	s.skipVerify = false
	store = s.open(t, dir)
	must(t, errors.Join(store.Check(t.Context()), store.Close()))
	for _, w := range writers {
		result.durable += len(w.durable)
	}
	return result
}

func TestPowerCuts(t *testing.T) {
	tests := map[string]func(*testing.T, *powercut.Volume, setup, string){
		"Close is a barrier": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			store := s.open(t, dir)
			putBlocks(t, store, 0, 300)
			must(t, store.Close())
			v.Cut()
			wantWhole(t, s.open(t, dir), 0, 300)
		},
		"a new store opens": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			cut(v, s.open(t, dir))
			s.readOnly = true
			s.open(t, dir)
		},
		"a repeated put keeps the durable copy": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			store := s.open(t, dir)
			putBlocks(t, store, 0, 50)
			must(t, store.Sync(t.Context()))
			putBlocks(t, store, 0, 50)
			cut(v, store)
			wantWhole(t, s.open(t, dir), 0, 50)
		},
		"a repeated put flushes another writer's copy": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			first := s.open(t, dir)
			s.sync = true
			second := s.open(t, dir)
			putBlocks(t, first, 0, 3)
			putBlocks(t, second, 0, 3)
			v.PowerOff()
			_, _ = first.Close(), second.Close()
			v.Remount()
			wantWhole(t, s.open(t, dir), 0, 3)
		},
		"a synced delete stays": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			store := s.open(t, dir)
			putBlocks(t, store, 0, 1)
			must(t, store.Sync(t.Context()))
			must(t, errors.Join(store.Delete(t.Context(), blockOf(0).cid), store.Sync(t.Context())))
			v.PowerOff()
			_ = store.Close()
			v.Remount()
			if wholeOrAbsent(t, s.open(t, dir), blockOf(0)) {
				t.Error("the block came back")
			}
		},
		"recovery spares a durable block that was damaged": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			store := s.open(t, dir)
			putBlocks(t, store, 0, 1)
			must(t, store.Sync(t.Context()))
			damaged := fileOf(t, dir, s.format, blockOf(0))
			must(t, os.Truncate(damaged, 3))
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
			putBlocks(t, store, 1, 50)
			cut(v, store)
			store = s.open(t, dir)
			err := store.Scrub(t.Context())
			if _, statErr := os.Stat(damaged); !errors.Is(err, flatfs.ErrCorrupt) || statErr != nil {
				t.Errorf("Scrub: %v; the file: %v", err, statErr)
			}
		},
		"recovery spares an encrypting wrapper's values": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			s.skipVerify = true
			store := s.open(t, dir)
			for n := range 20 {
				must(t, store.PutBlock(t.Context(), disguised(n).cid, disguised(n).data))
			}
			for n := range 10 { // as the kernel may, unknown to the store
				file, err := os.Open(fileOf(t, dir, s.format, disguised(n)))
				must(t, err)
				must(t, errors.Join(file.Sync(), file.Close()))
			}
			cut(v, store)
			s.skipVerify = false
			wantTidy(t, s.open(t, dir), dir)
			s.skipVerify = true
			store = s.open(t, dir)
			for n := range 20 {
				if !wholeOrAbsent(t, store, disguised(n)) && n < 10 {
					t.Errorf("value %d was removed", n)
				}
			}
		},
		"a put heals a torn block ahead of recovery": func(t *testing.T, v *powercut.Volume, s setup, dir string) {
			store := s.open(t, dir)
			putBlocks(t, store, 0, 200)
			cut(v, store)
			store = s.open(t, dir)
			putBlocks(t, store, 0, 200)
			wantTidy(t, store, dir)
			wantWhole(t, s.open(t, dir), 0, 200)
		},
		"a shard on another mount is flushed": func(t *testing.T, v *powercut.Volume, s setup, _ string) {
			dir := t.TempDir()
			store := s.open(t, dir)
			blocks := []block{blockOf(0), sizedBlock(1, 2<<20), blockOf(2)}
			for i, b := range blocks {
				elsewhere := filepath.Join(v.Dir, fmt.Sprint("shard", s, i))
				must(t, os.Mkdir(elsewhere, 0o755))
				must(t, os.Symlink(elsewhere, filepath.Dir(fileOf(t, dir, s.format, b))))
			}
			putBlocks(t, store, 2, 3)
			must(t, os.WriteFile(fileOf(t, dir, s.format, blocks[2]), make([]byte, len(blocks[2].data)), 0o600))
			for _, b := range blocks {
				must(t, store.PutBlockReader(t.Context(), b.cid, bytes.NewReader(b.data)))
			}
			putBlocks(t, store, 3, 2000) // enough for a flush of the root's whole file system
			must(t, store.Sync(t.Context()))
			v.Cut()
			for _, b := range blocks {
				if !wholeOrAbsent(t, store, b) {
					t.Errorf("%s is lost", b.cid)
				}
			}
			wantTidy(t, store, dir)
		},
	}
	eachFileSystem(t, func(t *testing.T, v *powercut.Volume) {
		for name, test := range tests {
			for _, s := range []setup{plain, {system: "portable", format: flatfs.CASL}} {
				t.Run(name+","+s.system, func(t *testing.T) {
					dir, err := os.MkdirTemp(v.Dir, "store")
					must(t, err)
					test(t, v, s, dir)
				})
			}
		}
	})
}
