package flatfs

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// What a store remembers of its own checks. Neither memory is ever a reason not
// to look at the file.

const (
	// verifiedSlots take 1 MiB, and cover 32 GiB of Kubo's 256 KiB blocks.
	verifiedSlots = 128 << 10
	// Below minRemembered the hash costs less than opening the file.
	minRemembered = 8 << 10
	maxDamaged    = 64 << 10
)

// verifiedMemory holds a fast checksum of bytes that matched their hash, so that
// reading them again costs a fraction of the hash. The seed is secret, and
// differs by block. A newer block simply takes an older one's slot.
type verifiedMemory struct {
	seed  maphash.Seed
	slots func() *[verifiedSlots]atomic.Uint64
}

func newVerifiedMemory() verifiedMemory {
	return verifiedMemory{
		seed:  maphash.MakeSeed(),
		slots: sync.OnceValue(func() *[verifiedSlots]atomic.Uint64 { return new([verifiedSlots]atomic.Uint64) }),
	}
}

func (m verifiedMemory) matches(id blockID, d digest, data []byte) bool {
	if len(data) < minRemembered {
		return d.matches(data)
	}
	slot, checksum := m.entry(id, data)
	if slot.Load() == checksum {
		return true
	}
	if !d.matches(data) {
		return false
	}
	slot.Store(checksum)
	return true
}

// remember takes bytes that have matched. A put is always hashed itself: the
// checksum finds damage, but is no match for a forger.
func (m verifiedMemory) remember(id blockID, data []byte) {
	if len(data) >= minRemembered {
		slot, checksum := m.entry(id, data)
		slot.Store(checksum)
	}
}

func (m verifiedMemory) entry(id blockID, data []byte) (slot *atomic.Uint64, checksum uint64) {
	seed := maphash.Bytes(m.seed, id.hash)
	return &m.slots()[seed%verifiedSlots], xxh3.HashSeed(data, seed) | 1 // never that of an empty slot
}

// damageMemory holds the paths that failed a check, so that Has and GetSize
// check them again instead of vouching for them.
type damageMemory struct {
	any   atomic.Bool
	mu    sync.Mutex
	paths map[string]struct{}
}

func (m *damageMemory) has(path string) bool {
	if !m.any.Load() {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.paths[path]
	return found
}

func (m *damageMemory) add(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paths == nil {
		m.paths = map[string]struct{}{}
	}
	for old := range m.paths {
		if len(m.paths) < maxDamaged {
			break
		}
		delete(m.paths, old)
	}
	m.paths[path] = struct{}{}
	m.any.Store(true)
}

func (m *damageMemory) remove(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.paths, path)
	m.any.Store(len(m.paths) > 0)
}

// chunkSums are checksums of a stream's chunks, taken while it was verified.
type chunkSums struct {
	seed uint64
	sums []uint64
}

func newChunkSums() chunkSums { return chunkSums{seed: rand.Uint64()} }

func (c *chunkSums) add(chunk []byte) { c.sums = append(c.sums, xxh3.HashSeed(chunk, c.seed)) }

func (c *chunkSums) matches(index int64, chunk []byte) bool {
	return c.sums[index] == xxh3.HashSeed(chunk, c.seed)
}
