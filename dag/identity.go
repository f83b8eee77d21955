package dag

import (
	"fmt"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
)

// maxNestedIdentity is the size of an identity CID that may have links and is
// written inside another. Each level is decoded anew, so without a limit a block
// takes quadratic time. Boxo allows any identity CID only 128 bytes.
const maxNestedIdentity = 4 << 10

// inlined returns the block that an identity CID holds.
func inlined(c cid.Cid) (data []byte, ok bool) {
	if !isIdentity(c) {
		return nil, false
	}
	decoded, err := multihash.Decode(c.Hash())
	if err != nil {
		return nil, false
	}
	return decoded.Digest, true
}

func isIdentity(c cid.Cid) bool { return c.Defined() && c.Prefix().MhType == multihash.IDENTITY }

// checkNesting takes the block of an identity CID.
func checkNesting(codec uint64, data []byte) error {
	if len(data) <= maxNestedIdentity {
		return nil
	}
	links, _ := Links(codec, data) // whoever decodes it will find that fault
	for _, link := range links {
		if link.ByteLen() > maxNestedIdentity && isIdentity(link) && !linkless(link.Type()) {
			return fmt.Errorf("%w: an identity CID holds another of %d bytes, and the limit is %d", ErrMalformed, link.ByteLen(), maxNestedIdentity)
		}
	}
	return nil
}
