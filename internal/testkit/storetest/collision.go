package storetest

import (
	"crypto/sha256"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
)

// Collision is a raw CID with one byte of SHA-256, and two contents that match it.
func Collision() (c cid.Cid, first, second string) {
	first = "the first"
	hash, _ := multihash.Sum([]byte(first), multihash.SHA2_256, 1)
	for i := 0; ; i++ {
		if sha256.Sum256([]byte(Block(i)))[0] == hash[len(hash)-1] {
			return cid.NewCidV1(cid.Raw, hash), first, Block(i)
		}
	}
}
