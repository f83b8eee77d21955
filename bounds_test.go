package flatfs_test

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs"
)

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// descriptors is 0 where the system does not list them.
func descriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return len(open)
}

// leaksNothing runs do, and waits for its goroutines and descriptors to go.
func (r rig) leaksNothing(do func()) {
	r.Helper()
	time.Sleep(time.Millisecond) // the first timer makes the runtime open its poller
	goroutines, open := runtime.NumGoroutine(), descriptors()
	do()
	eventually(r, "no goroutine is left", func() bool { return runtime.NumGoroutine() <= goroutines })
	eventually(r, "no descriptor is left", func() bool { return descriptors() <= open })
}

// liveHeap collects twice, which also empties the pools.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func allocatedBy(do func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func atMost[T int | int64 | float64](t testing.TB, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: %v, over the limit of %v", what, got, limit)
	}
}

func TestNothingOutlivesClose(t *testing.T) {
	alone(t, func(r rig) {
		r.leaksNothing(func() {
			s, blocks := r.open(), append(newBlocks(50, 10), largeBlock)
			r.put(s, blocks...)
			r.holds(s, blocks...)
			r.flip(largeBlock)
			r.refuses(s, largeBlock)
			fails(r, s.Scrub(ctx), flatfs.ErrCorrupt)
			r.put(s.NewBatch(), blocks...)
			for range 5 { // and never closed
				must(s.Datastore().Query(ctx, query.Query{KeysOnly: true})).NextSync()
			}
			r.ok(s.Close())
		})
	}, bothFormats...)
}

func TestFailedOpenLeaksNothing(t *testing.T) {
	alone(t, func(r rig) {
		r.write("notes.txt", nil)
		r.leaksNothing(func() { fails(r, errorOf(r.try(flatfs.Options{})), flatfs.ErrShardingFileMissing) })
	}, flatfs.CASL)
}

func TestStreamsTakeConstantMemory(t *testing.T) {
	const size = 48 * mebibyte
	alone(t, func(r rig) {
		s := r.open()
		atMost(r, "bytes allocated", allocatedBy(func() {
			c := must(s.PutReader(ctx, noise(0, size)))
			blob := must(s.Open(ctx, c))
			defer blob.Close()
			equal(r, "bytes read", must(io.Copy(io.Discard, blob)), size)
			r.ok(s.Check(ctx))
			r.ok(s.Delete(ctx, c))
		}), 8*mebibyte)
	}, bothFormats...)
}

func TestBatchMemoryIsBounded(t *testing.T) {
	value := make([]byte, 300<<10)
	alone(t, func(r rig) {
		s := r.open()
		before, open := liveHeap(), descriptors()
		batch := s.NewBatch()
		for i := range 120 {
			value[0] = byte(i)
			must(batch.Put(ctx, value))
		}
		atMost(r, "bytes held for 35 MiB of values", liveHeap()-before, 20*mebibyte)
		atMost(r, "descriptors held", descriptors()-open, 4)
		r.ok(batch.Commit(ctx))
		equal(r, "blocks", len(listedKeys(s.Datastore())), 120)
		equal(r, "the last value is right", bytes.Equal(must(s.Get(ctx, blockOf(value).cid)), value), true)
	}, bothFormats...)
}

func TestListingIsStreamed(t *testing.T) {
	blocks := newBlocks(6000, 8)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	alone(t, func(r rig) {
		s := r.open()
		r.plant(blocks...)
		goroutines, open := runtime.NumGoroutine(), descriptors()
		results := must(s.Datastore().Query(ctx, query.Query{KeysOnly: true}))
		defer results.Close()
		for range 100 {
			_, more := results.NextSync()
			equal(r, "more", more, true)
		}
		workers := s.Backend().Traits().Workers()
		atMost(r, "goroutines", runtime.NumGoroutine()-goroutines, workers+4)
		atMost(r, "descriptors", descriptors()-open, workers+2)

		// What is not there yet cannot have been read ahead.
		for name := range blockFiles(r.dir) {
			r.ok(os.Remove(r.path(name)))
		}
		atMost(r, "keys read ahead", len(must(results.Rest())), (5+workers)*512) // a batch of pages in each place on the way
	}, bothFormats...)
}
