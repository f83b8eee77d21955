package layout

import "encoding/base32"

// Names are unpadded RFC 4648 base32: uppercase in FlatFS, lowercase in CASL.
const (
	upperAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	lowerAlphabet = "abcdefghijklmnopqrstuvwxyz234567"
	notADigit     = 0xff
)

var upperBase32, lowerBase32 = newAlphabet(upperAlphabet), newAlphabet(lowerAlphabet)

type alphabet struct {
	*base32.Encoding
	values [256]byte
}

func newAlphabet(digits string) *alphabet {
	a := &alphabet{Encoding: base32.NewEncoding(digits).WithPadding(base32.NoPadding)}
	for c := range a.values {
		a.values[c] = notADigit
	}
	for value := range len(digits) {
		a.values[digits[value]] = byte(value)
	}
	return a
}

// appendCanonical decodes text only if it is the one spelling that encoding
// gives. The libraries forgive case, newlines or trailing bits, and would let
// several file names stand for one block.
func (a *alphabet) appendCanonical(dst []byte, text string) (_ []byte, ok bool) {
	var seen byte
	for ; len(text) >= 8; text = text[8:] {
		var group uint64
		for i := range 8 {
			value := a.values[text[i]]
			seen |= value
			group = group<<5 | uint64(value)
		}
		dst = append(dst, byte(group>>32), byte(group>>24), byte(group>>16), byte(group>>8), byte(group))
	}
	var rest uint64
	bits := 5 * len(text)
	for i := range len(text) {
		value := a.values[text[i]]
		seen |= value
		rest = rest<<5 | uint64(value)
	}
	for ; bits >= 8; bits -= 8 {
		dst = append(dst, byte(rest>>(bits-8)))
	}
	return dst, seen != notADigit && bits < 5 && rest&(1<<bits-1) == 0
}
