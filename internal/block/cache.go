package block

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// A [Checker] remembers the results of its checks, but never skips reading a file for that.

const (
	// verifiedSlots take 1 MiB, and cover 32 GiB of Kubo's 256 KiB blocks.
	verifiedSlots = 128 << 10
	// Below minCached the hash costs less than opening the file.
	minCached  = 8 << 10
	maxDamaged = 64 << 10
)

// verifiedCache holds a fast checksum of bytes that matched their hash, so that
// reading them again costs a fraction of the hash. The seed is secret, and
// differs by block. A newer block simply takes an older one's slot.
type verifiedCache struct {
	seed  maphash.Seed
	slots func() *[verifiedSlots]atomic.Uint64
}

func newVerifiedCache() verifiedCache {
	return verifiedCache{
		seed:  maphash.MakeSeed(),
		slots: sync.OnceValue(func() *[verifiedSlots]atomic.Uint64 { return new([verifiedSlots]atomic.Uint64) }),
	}
}

func (m verifiedCache) matches(hash []byte, d Digest, data []byte) bool {
	if len(data) < minCached {
		return d.matches(data)
	}
	slot, checksum := m.entry(hash, data)
	if slot.Load() == checksum {
		return true
	}
	if !d.matches(data) {
		return false
	}
	slot.Store(checksum)
	return true
}

// add takes bytes that have matched. A put is always hashed itself: the
// checksum finds damage, but does not resist forgery.
func (m verifiedCache) add(hash []byte, data []byte) {
	if len(data) >= minCached {
		slot, checksum := m.entry(hash, data)
		slot.Store(checksum)
	}
}

func (m verifiedCache) entry(hash []byte, data []byte) (slot *atomic.Uint64, checksum uint64) {
	seed := maphash.Bytes(m.seed, hash)
	return &m.slots()[seed%verifiedSlots], xxh3.HashSeed(data, seed) | 1 // never that of an empty slot
}

// damagedSet holds the paths that failed a check, so that Has and GetSize
// check them again instead of calling them present.
type damagedSet struct {
	any   atomic.Bool
	mu    sync.Mutex
	paths map[string]struct{}
}

func (m *damagedSet) has(path string) bool {
	if !m.any.Load() {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.paths[path]
	return found
}

func (m *damagedSet) add(path string) {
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

func (m *damagedSet) remove(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.paths, path)
	m.any.Store(len(m.paths) > 0)
}
