package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"

	"github.com/caslfs/flatfs/internal/cidscan"
)

// DecodeCID parses a CID and nothing else: a CIDv0, or a CIDv1 in any multibase.
// Its errors match [ErrInvalidCID] and say what is wrong.
func DecodeCID(text string) (cid.Cid, error) {
	c, err := decodeCID(text)
	if err != nil {
		return cid.Undef, invalidCID(text, err)
	}
	return c, nil
}

func invalidCID(text string, cause error) error {
	return fmt.Errorf("%w %.100q: %w", ErrInvalidCID, text, cause)
}

func decodeCID(text string) (cid.Cid, error) {
	if len(text) > cidscan.MaxLength {
		return cid.Undef, fmt.Errorf("it is longer than %d characters", cidscan.MaxLength)
	}
	if strings.ContainsAny(text, "\r\n") { // which the decoders skip
		return cid.Undef, errors.New("it has a line break in it")
	}
	c, err := cid.Decode(text)
	if err != nil {
		return cid.Undef, diagnose(text, err)
	}
	if c.Version() == 0 && !strings.HasPrefix(text, "Qm") {
		return cid.Undef, errBareMultihash
	}
	return c, nil
}

var errBareMultihash = errors.New("it is a multihash with no CID version or codec")

// diagnose puts go-cid's complaint in terms of what a person can fix.
func diagnose(text string, original error) error {
	const base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	strayCharacter := func(base, digits string) error {
		for i, r := range text {
			if !strings.ContainsRune(digits, r) {
				return fmt.Errorf("character %d, %q, is not in the %s alphabet", i+1, r, base)
			}
		}
		return nil
	}
	switch {
	case text == "":
		return errors.New("it is empty")
	case strings.HasPrefix(text, "Qm"):
		if err := strayCharacter("base58", base58Digits); err != nil {
			return err
		} else if len(text) != 46 {
			return fmt.Errorf("a CIDv0 has 46 characters, and this has %d", len(text))
		}
		return errors.New("it starts like a CIDv0, but holds no sha2-256 digest")
	case strings.HasPrefix(strings.ToLower(text), "qm"):
		return errors.New("a CIDv0 starts with Qm, and its letter case must be kept")
	case text[0] == 'b' || text[0] == 'B':
		if err := strayCharacter("base32", upperAlphabet+lowerAlphabet); err != nil {
			return err
		}
		binaryCID, _ := lowerBase32.appendCanonical(nil, strings.ToLower(text[1:]))
		if 5*len(text[1:])%8 >= 5 { // a whole digit is left over
			original = errors.New("it has a character too many or too few")
		}
		return diagnoseBytes(binaryCID, original)
	}
	_, binaryCID, err := multibase.Decode(text)
	if errors.Is(err, multibase.ErrUnsupportedEncoding) {
		return fmt.Errorf("%q is not a multibase prefix; most CIDs start with b or Qm", []rune(text)[0])
	} else if err != nil {
		return err
	}
	return diagnoseBytes(binaryCID, original)
}

func diagnoseBytes(binaryCID []byte, original error) error {
	var header [4]uint64 // version, codec, hash function, digest length
	for i := range header {
		value, n := binary.Uvarint(binaryCID)
		if n <= 0 {
			return errors.New("it ends before its digest")
		}
		if i == 0 && value != 1 {
			return fmt.Errorf("it claims CID version %d, and only version 1 has a multibase prefix", value)
		}
		header[i], binaryCID = value, binaryCID[n:]
	}
	if have, want := uint64(len(binaryCID)), header[3]; have < want {
		return fmt.Errorf("it is cut short: the digest has %d of its %d bytes", have, want)
	} else if have > want {
		return fmt.Errorf("it is too long: the digest has %d bytes instead of %d", have, want)
	}
	return original
}
