package bench

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/multiformats/go-multihash"
	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

// rounds is how often each side runs: usual, or $CASLFS_BENCH_ROUNDS.
func rounds(usual int) int {
	if n, err := strconv.Atoi(os.Getenv("CASLFS_BENCH_ROUNDS")); err == nil {
		return n
	}
	return usual
}

func must(b testing.TB, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// volume is a scratch file system.
type volume struct {
	*powercut.Volume
	fileSystem string
}

func newVolume(b *testing.B, fileSystem string, gib int64) volume {
	return volume{powercut.New(b, fileSystem, gib<<30), fileSystem}
}

func eachFileSystem(b *testing.B, run func(b *testing.B, fileSystem string)) {
	for _, fileSystem := range powercut.FileSystems {
		b.Run(fileSystem, func(b *testing.B) { run(b, fileSystem) })
	}
}

// quiesce keeps one side's leftovers out of the next one's time.
func (v volume) quiesce(b testing.TB) {
	dir, err := os.Open(v.Dir)
	must(b, err)
	defer dir.Close()
	must(b, unix.Syncfs(int(dir.Fd())))
	runtime.GC()
}

// warmMemory fills and frees the pages that the page cache is about to take. In
// a virtual machine the first touch of a page can cost more than the work on it.
func (v volume) warmMemory(b testing.TB, size int) {
	file, err := os.CreateTemp(v.Dir, "warm")
	must(b, err)
	chunk := make([]byte, 1<<20)
	for range 64 + size/len(chunk) {
		_, err := file.Write(chunk)
		must(b, err)
	}
	must(b, errors.Join(os.Remove(file.Name()), file.Close()))
}

// rotated starts each round with another side.
func rotated[T any](sides []T, round int) []T {
	at := round % len(sides)
	return append(append([]T{}, sides[at:]...), sides[:at]...)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// withNeighbour runs work while another writer keeps dirtying the file system,
// at up to 400 MiB/s, and never flushes.
func (v volume) withNeighbour(b testing.TB, work func()) {
	file, err := os.Create(filepath.Join(v.Dir, "neighbour"))
	must(b, err)
	var (
		stop  atomic.Bool
		group sync.WaitGroup
	)
	chunk := make([]byte, 4<<20)
	write := func(n int) {
		if _, err := file.WriteAt(chunk, int64(n%128)*int64(len(chunk))); err != nil {
			b.Error(err)
		}
	}
	for n := range 64 {
		write(n)
	}
	group.Go(func() {
		for n := 64; !stop.Load(); n++ {
			write(n)
			time.Sleep(10 * time.Millisecond)
		}
	})
	work()
	stop.Store(true)
	group.Wait()
	must(b, os.Remove(file.Name()))
	must(b, file.Close())
}

type block struct {
	cid  cid.Cid
	key  datastore.Key
	data []byte
}

var blocksMade atomic.Uint64

// newBlocks returns random blocks that no store has seen.
func newBlocks(count, size int) []block {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], blocksMade.Add(1))
	data := make([]byte, count*size)
	_, _ = rand.NewChaCha8(seed).Read(data)
	blocks := make([]block, count)
	for i := range blocks {
		one := data[i*size : (i+1)*size : (i+1)*size]
		hash, _ := multihash.Sum(one, multihash.SHA2_256, -1)
		c := cid.NewCidV1(cid.Raw, hash)
		blocks[i] = block{c, flatfs.Key(c), one}
	}
	return blocks
}
