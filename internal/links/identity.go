package links

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"
)

// maxNestedIdentity limits the size of an identity CID that may have links and is
// written inside another. Each level is decoded anew, so without a limit a block
// takes quadratic time. Boxo allows any identity CID only 128 bytes.
const maxNestedIdentity = 4 << 10

// IsIdentity reports whether c holds its block in place of a digest.
func IsIdentity(c cid.Cid) bool { return c.Defined() && c.Prefix().MhType == multihash.IDENTITY }

// Inlined returns the block that an identity CID holds.
func Inlined(c cid.Cid) (data []byte, ok bool) {
	if !IsIdentity(c) {
		return nil, false
	}
	decoded, err := multihash.Decode(c.Hash())
	if err != nil {
		return nil, false
	}
	return decoded.Digest, true
}

// WithInlined returns cids and the links that are written inside the identity CIDs
// among them, at any depth. It goes on past an identity CID that it cannot decode,
// and returns the first such error with the rest.
func WithInlined(ctx context.Context, cids []cid.Cid) (all []cid.Cid, damage error) {
	all = slices.Clip(cids)
	for i := 0; i < len(all) && ctx.Err() == nil; i++ {
		if IsIdentity(all[i]) {
			inner, err := Read(ctx, nil, all[i])
			all, damage = append(all, inner...), cmp.Or(damage, err)
		}
	}
	return all, cmp.Or(ctx.Err(), damage)
}

// checkNesting applies maxNestedIdentity to the block of an identity CID.
func checkNesting(codec uint64, data []byte) error {
	if len(data) <= maxNestedIdentity {
		return nil
	}
	links, _ := Decode(codec, data) // the caller decodes it too, and reports any error
	for _, link := range links {
		if link.ByteLen() > maxNestedIdentity && IsIdentity(link) && !IsLeaf(link.Type()) {
			return fmt.Errorf("%w: an identity CID holds another of %d bytes, and the limit is %d", ErrMalformed, link.ByteLen(), maxNestedIdentity)
		}
	}
	return nil
}
