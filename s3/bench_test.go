package s3_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/parallel"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

const (
	bulkBlocks      = 10_000
	bulkBlockSize   = 4 << 10
	bulkConcurrency = 32
)

// BenchmarkBulk moves a store up and down, with the Go API and with rclone. The
// ratios are rclone's time over ours, so above 1 we are faster.
func BenchmarkBulk(b *testing.B) {
	if os.Getenv(s3test.RcloneVariable) == "" {
		b.Skipf("needs rclone in $%s", s3test.RcloneVariable)
	}
	server, ctx := s3test.Start(b), b.Context()
	onDisk := func(path string) *flatfs.Store {
		store, err := flatfs.OpenStore(ctx, path, flatfs.Options{Create: true})
		must(b, err)
		return store
	}
	inBucket := func(url string) *flatfs.Store {
		return newStore(b, url, flatfs.CASL, s3.Config{Concurrency: bulkConcurrency})
	}
	rclone := func(from, to string) { // with the flags that suit this job best
		workers := strconv.Itoa(bulkConcurrency)
		server.Rclone("copy", "--transfers", workers, "--checkers", workers, "--fast-list", "--no-check-dest", "--s3-no-head", "--use-server-modtime", from, to)
	}
	source := b.TempDir()
	store, random := onDisk(source), noise(0, bulkBlocks*bulkBlockSize)
	for range bulkBlocks {
		must(b, errorOf(store.PutReader(ctx, io.LimitReader(random, bulkBlockSize))))
	}
	must(b, store.Close())
	must(b, errorOf(inBucket(server.URL()).Put(ctx, nil))) // a new server is slow to take its first write

	seconds := map[string]float64{}
	timed := func(name string, do func()) {
		start := time.Now()
		do()
		seconds[name] += time.Since(start).Seconds()
	}
	for b.Loop() {
		ours, theirs, scratch := server.URL(), server.URL(), b.TempDir()
		timed("rclone-up", func() { rclone(source, theirs) })
		timed("up", func() { copyStore(b, onDisk(source), inBucket(ours)) })
		timed("rclone-down", func() { rclone(theirs, filepath.Join(scratch, "theirs")) })
		timed("down", func() { copyStore(b, inBucket(ours), onDisk(filepath.Join(scratch, "ours"))) })
	}
	b.ReportMetric(0, "ns/op")
	for _, way := range []string{"up", "down"} {
		b.ReportMetric(seconds[way]/float64(b.N), way+"-sec")
		b.ReportMetric(seconds["rclone-"+way]/float64(b.N), "rclone-"+way+"-sec")
		b.ReportMetric(seconds["rclone-"+way]/seconds[way], way+"-ratio")
	}
}

// copyStore hashes each block as it is read and as it is put, and closes both stores.
func copyStore(b *testing.B, from, to *flatfs.Store) {
	ctx := b.Context()
	var cids []cid.Cid
	for c, err := range from.All(ctx) {
		must(b, err)
		cids = append(cids, c)
	}
	if len(cids) != bulkBlocks {
		b.Fatalf("listed %d of %d blocks", len(cids), bulkBlocks)
	}
	err := parallel.Each(len(cids), bulkConcurrency, func(i int) error {
		data, err := from.Get(ctx, cids[i])
		if err != nil {
			return err
		}
		return to.PutBlock(ctx, cids[i], data)
	})
	must(b, errors.Join(err, from.Close(), to.Close()))
}
