// Package cidscan finds the CIDs in any text, whatever joins them to their
// neighbours. Parsers run it on the text that they skip, so that no CID is
// dropped unnoticed.
package cidscan

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"regexp"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multicodec"
	"github.com/multiformats/go-multihash"
)

const (
	// MaxLength is that of a CID as text. The base58 and base36 decoders take
	// quadratic time. The longest CID that has a file name is 1,330 characters in base2.
	MaxLength = 4 << 10
	// maxJoinedLength keeps the search of a long word in those two bases quick.
	maxJoinedLength = 256
	// minLength is that of the shortest CID, in base58.
	minLength = 6
	// minDigest is the shortest digest that ordinary text is unlikely to spell.
	minDigest = 16
	v0Length  = 46
)

// Match is a CID, a FlatFS key, or a mistyped one.
type Match struct {
	Text string
	// CID is raw for a key, and undefined for a word that only looks like a CID.
	CID cid.Cid
}

// Repeats says whether the match tells nothing that c does not.
func (m Match) Repeats(c cid.Cid) bool {
	return m.CID.Defined() && c.Defined() && bytes.Equal(m.CID.Hash(), c.Hash()) &&
		(m.CID.Type() == cid.Raw || m.CID.Type() == c.Type())
}

var mistyped = regexp.MustCompile(`^(?:Qm[[:alnum:]]{20}|(?i:baf[kyr]|bagu|ciq)[[:alnum:]]{20})[[:alnum:]]*`)

// Find returns the matches in order.
func Find(text string) (matches []Match) {
	for i := 0; i+minLength <= len(text); i++ {
		at := position{text: text[i:], startsWord: i == 0 || !isAlphanumeric(text[i-1])}
		c, length := at.decode()
		if c.Defined() {
			matches = append(matches, Match{at.text[:length], c})
			// A match within a word may be chance, and overlap a real one.
			if at.isWord(length) {
				i += length - 1
			}
		} else if at.startsWord {
			if word := mistyped.FindString(at.text); word != "" {
				matches = append(matches, Match{Text: word})
			}
		}
	}
	return matches
}

func isAlphanumeric(b byte) bool { return b-'0' < 10 || (b|0x20)-'a' < 26 }

// position is a place where a CID may start.
type position struct {
	text       string // from there on
	startsWord bool
}

func (p position) isWord(length int) bool {
	return p.startsWord && (length == len(p.text) || !isAlphanumeric(p.text[length]))
}

// decode returns an undefined CID if none starts here.
func (p position) decode() (c cid.Cid, length int) {
	if strings.HasPrefix(p.text, "Qm") && len(p.text) >= v0Length {
		if c, err := cid.Decode(p.text[:v0Length]); err == nil {
			return c, v0Length
		}
	}
	if b, start := baseOf(p.text); b != nil && b.bits == 0 {
		c, length = p.decodeNumber(b, start)
	} else if b != nil {
		c, length = p.decodeBits(b, start)
	}
	if !c.Defined() {
		c, length = p.decodeBits(base32, 0) // a key of Kubo's repo version 11 or older
	}
	if !c.Defined() {
		c, length = p.decodeKey()
	}
	return c, length
}

func (p position) decodeBits(b *base, start int) (cid.Cid, int) {
	const varints = 4 // version, codec, hash function, digest length
	if first, _ := b.read(make([]byte, 0, 1), p.text[start:]); len(first) == 0 || first[0] != 1 {
		return cid.Undef, 0
	}
	data, length := readSized(b, p.text[start:], varints)
	return p.accept(data, start+length), start + length
}

// decodeNumber tries every length, since in these bases each digit changes all the bytes.
func (p position) decodeNumber(b *base, start int) (cid.Cid, int) {
	limit := maxJoinedLength
	if p.startsWord {
		limit = MaxLength
	}
	value, radix, next := new(big.Int), big.NewInt(int64(len(b.digits))), new(big.Int)
	for end := start; end < min(len(p.text), limit); end++ {
		digit := b.digit(rune(p.text[end]))
		if digit < 0 {
			break
		}
		value.Add(value.Mul(value, radix), next.SetInt64(int64(digit)))
		if value.BitLen()%8 != 1 { // the first byte is not the version, 1
			continue
		}
		if c := p.accept(value.Bytes(), end+1); c.Defined() {
			return c, end + 1
		}
	}
	return cid.Undef, 0
}

// accept takes a CID only if text is unlikely to spell it by chance.
func (p position) accept(data []byte, length int) cid.Cid {
	c, err := cid.Cast(data)
	if err != nil {
		return cid.Undef
	}
	prefix := c.Prefix()
	_, knownHash := multihash.Codes[prefix.MhType]
	long := prefix.MhLength >= minDigest
	usual := multicodec.Code(prefix.Codec).Tag() == "ipld" && knownHash && (long || prefix.MhType == multihash.IDENTITY)
	if usual || long && p.isWord(length) {
		return c
	}
	return cid.Undef
}

func (p position) decodeKey() (cid.Cid, int) {
	const varints = 2 // hash function, digest length
	if len(p.text) < minDigest*8/5 {
		return cid.Undef, 0
	}
	data, length := readSized(base32, p.text, varints)
	hash, err := multihash.Decode(data)
	if err != nil {
		return cid.Undef, 0
	}
	usual := hash.Length == 32 && (hash.Code == multihash.SHA2_256 || hash.Code == multihash.BLAKE3)
	if usual || hash.Name != "" && hash.Length >= minDigest && p.isWord(length) {
		return cid.NewCidV1(cid.Raw, data), length
	}
	return cid.Undef, 0
}

// readSized reads some varints, and as many bytes as the last of them says.
func readSized(b *base, text string, varints int) (data []byte, length int) {
	header, _ := b.read(make([]byte, 0, 16), text)
	var size int
	var last uint64
	for range varints {
		value, n := binary.Uvarint(header[size:])
		if n <= 0 {
			return nil, 0
		}
		size, last = size+n, value
	}
	if last > uint64(min(len(text), MaxLength)) {
		return nil, 0
	}
	return b.read(make([]byte, 0, size+int(last)), text)
}
