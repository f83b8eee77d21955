package flatfs_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// md5Pair is the well-known collision from Xiaoyun Wang and Hongbo Yu's attack on
// MD5, with a shared ending. Any ending keeps the collision.
func md5Pair(ending []byte) (first, second block) {
	a := must(hex.DecodeString("d131dd02c5e6eec4693d9a0698aff95c2fcab58712467eab4004583eb8fb7f89" +
		"55ad340609f4b30283e488832571415a085125e8f7cdc99fd91dbdf280373c5b" +
		"d8823e3156348f5bae6dacd436c919c6dd53e2b487da03fd02396306d248cda0" +
		"e99f33420f577ee8ce54b67080a80d1ec69821bcb6a8839396f9652b6ff72a70"))
	b := slices.Clone(a)
	for _, i := range []int{19, 45, 59, 83, 109, 123} {
		b[i] ^= 0x80
	}
	return hashed(append(a, ending...), multihash.MD5, -1), hashed(append(b, ending...), multihash.MD5, -1)
}

// collisions has pairs of values for one CID, of each size that takes its own route.
func collisions() map[string][2]block {
	pairs := map[string][2]block{
		"no hash function": {unverifiable(multihash.KECCAK_224, 28, "one"), unverifiable(multihash.KECCAK_224, 28, "two")},
		"no digest":        {unverifiable(multihash.SHA2_256, 0, ""), unverifiable(multihash.SHA2_256, 0, "two")},
	}
	c, first, second := storetest.Collision()
	pairs["one byte of sha2-256"] = [2]block{{c, []byte(first)}, {c, []byte(second)}}
	for _, size := range []int{0, 100 << 10, mebibyte} {
		first, second := md5Pair(newBlock(0, size).data)
		pairs[fmt.Sprint("md5 and ", size)] = [2]block{first, second}
	}
	return pairs
}

func TestOtherBytesNeverReplaceABlock(t *testing.T) {
	everywhere(t, func(r rig) {
		for name, pair := range collisions() {
			r.sub(name, func(r rig) {
				first, second := pair[0].as(privateCodec), pair[1]
				s, openedEarlier := r.open(), r.openWith(flatfs.Options{Sync: true})
				r.put(s, first)
				for _, write := range writers {
					for _, codec := range []uint64{privateCodec, cid.DagCBOR} {
						fails(r, write(openedEarlier, second.as(codec)), flatfs.ErrCollision, r.path(r.name(first)))
					}
					r.ok(write(s, first))
					r.hasFiles(first)
				}
				sameSet(r, "staged files", r.stagedFiles())
				r.ok(s.Delete(ctx, first.cid))
				r.put(s, second)
				r.hasFiles(second)
			})
		}
	})
}

func TestABatchRefusesOnlyTheCollision(t *testing.T) {
	others := newBlocks(20, 10)
	everywhere(t, func(r rig) {
		for name, pair := range collisions() {
			r.sub(name, func(r rig) {
				first, second := pair[0], pair[1]
				batch := r.openWith(flatfs.Options{Sync: true}).NewBatch()
				r.put(batch, first, first)
				fails(r, batch.PutBlock(ctx, second.as(cid.DagCBOR).cid, second.data), flatfs.ErrCollision)
				fails(r, batch.PutBlockReader(ctx, second.cid, bytes.NewReader(second.data)), flatfs.ErrCollision)
				r.ok(batch.Commit(ctx))
				r.hasFiles(first)

				r.put(batch, append(others, second)...)
				fails(r, batch.Commit(ctx), flatfs.ErrCollision, second.cid.String())
				r.hasFiles(append(others, first)...)

				r.ok(batch.Delete(ctx, first.cid))
				r.put(batch, second, second)
				r.ok(batch.Commit(ctx))
				r.hasFiles(append(others, second)...)
				sameSet(r, "staged files", r.stagedFiles())
			})
		}
	})
}

func TestAPutHealsABlockWithAWeakHash(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		b, _ := md5Pair(nil)
		r.put(s, b)
		for _, write := range writers {
			r.flip(b)
			r.refuses(s, b)
			r.ok(write(s, b))
			r.hasFiles(b)
		}
	})
}

func TestOfTwoRacingPutsThatCollideOneFails(t *testing.T) {
	first, second := md5Pair(nil)
	everywhere(t, func(r rig) {
		r.sub("in two processes", func(r rig) {
			other := r.open()
			var once sync.Once
			s := r.hook(func(call, _ string) error {
				if call == "Write" {
					once.Do(func() { r.put(other, first) })
				}
				return nil
			}).open()
			fails(r, s.PutBlock(ctx, second.cid, second.data), flatfs.ErrCollision)
			r.hasFiles(first)
		})
		r.sub("under two codecs", func(r rig) {
			var err error
			r.open()
			r.pausedAt("Write", 1,
				func(s *flatfs.Store) { r.put(s, first) },
				func(s *flatfs.Store) { err = s.PutBlock(ctx, second.as(cid.DagJSON).cid, second.data) })
			fails(r, err, flatfs.ErrCollision)
			r.hasFiles(first)
		})
	})
}

func TestNoNewCIDHasAWeakHash(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		s := r.open()
		for code := range multihash.DefaultLengths {
			if code == multihash.IDENTITY {
				continue
			}
			weak := code == multihash.MD5 || code == multihash.SHA1 || code == multihash.MURMUR3X64_64 ||
				code >= multihash.BLAKE2B_MIN && code < multihash.BLAKE2B_MIN+27
			for _, put := range minters {
				c, err := put(s, []byte("data"), flatfs.WithHash(code))
				if weak {
					fails(r, err, flatfs.ErrWeakHash, multihash.Codes[code], "sha2-256")
					continue
				}
				r.ok(err)
				r.ok(s.Delete(ctx, c))
			}
		}
		r.hasFiles()
	})
}

func TestAShortDigestShowsOnlyDamage(t *testing.T) {
	data := []byte("some bytes to hash")
	for b, proves := range map[*block]bool{
		new(hashed(data, multihash.SHA2_256, 1)):      false,
		new(hashed(data, multihash.SHA2_256, 19)):     false,
		new(hashed(data, multihash.MD5, -1)):          false,
		new(hashed(data, multihash.MURMUR3X64_64, 8)): false,
		new(hashed(data, multihash.SHA2_256, 20)):     true,
		new(hashed(data, multihash.SHA1, -1)):         true,
		new(hashed(data, multihash.IDENTITY, -1)):     true,
	} {
		err := flatfs.Verify(b.cid, bytes.NewReader(data))
		equal(t, "Verifiable", blockcheck.Verifiable(b.cid), proves)
		if proves && err != nil || !proves && !errors.Is(err, flatfs.ErrUnverifiable) {
			t.Errorf("%v: %v", b.cid.Prefix(), err)
		}
		fails(t, flatfs.Verify(b.cid, strings.NewReader("damaged")), flatfs.ErrMismatch)
	}
}
