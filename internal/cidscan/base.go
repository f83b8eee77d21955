package cidscan

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/multiformats/go-multibase"
)

// base is a multibase alphabet. The library's decoders want to be told where the
// text ends, which is what a search has to find out.
type base struct {
	prefixes string
	digits   []rune
	// bits is what one digit holds, or 0 if that is no whole number.
	bits    int
	anyCase bool
}

const (
	decimal = "0123456789"
	lower   = "abcdefghijklmnopqrstuvwxyz"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	base32 = &base{"bBcC", []rune(lower + "234567"), 5, true}
	bases  = []*base{
		base32,
		{"0", []rune("01"), 1, false},
		{"fF", []rune(decimal + lower[:6]), 4, true},
		{"vVtT", []rune(decimal + lower[:22]), 5, true},
		{"kK", []rune(decimal + lower), 0, true},
		{"z", base58Digits(decimal + upper + lower), 0, false},
		{"Z", base58Digits(decimal + lower + upper), 0, false},
		{"mM", []rune(upper + lower + decimal + "+/"), 6, false},
		{"uU", []rune(upper + lower + decimal + "-_"), 6, false},
		{"🚀", emojiDigits(), 8, false},
	}
)

func base58Digits(all string) []rune {
	return slices.DeleteFunc([]rune(all), func(r rune) bool { return strings.ContainsRune("0OIl", r) })
}

func emojiDigits() []rune {
	values := make([]byte, 256)
	for i := range values {
		values[i] = byte(i)
	}
	text, _ := multibase.Encode(multibase.Base256Emoji, values) // fails only for an unknown base
	return []rune(text)[1:]
}

// baseOf returns nil if the text starts with no multibase prefix.
func baseOf(text string) (b *base, prefixLength int) {
	prefix, length := utf8.DecodeRuneInString(text)
	for _, b := range bases {
		if strings.ContainsRune(b.prefixes, prefix) {
			return b, length
		}
	}
	return nil, 0
}

// digit is negative for a character that is not in the alphabet.
func (b *base) digit(r rune) int {
	if b.anyCase && 'A' <= r && r <= 'Z' {
		r += 'a' - 'A'
	}
	return slices.Index(b.digits, r)
}

// read decodes until data is at its capacity or the digits end, and says how much text that took.
func (b *base) read(data []byte, text string) (_ []byte, length int) {
	var value, bits int
	for _, r := range text {
		digit := b.digit(r)
		if digit < 0 || len(data) == cap(data) {
			break
		}
		length += utf8.RuneLen(r)
		if value, bits = value<<b.bits|digit, bits+b.bits; bits >= 8 {
			bits -= 8
			data = append(data, byte(value>>bits))
		}
	}
	return data, length
}
