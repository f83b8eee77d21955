package cidscan

import (
	"encoding/hex"
	"iter"
	"strings"

	"github.com/ipfs/go-cid"
)

const (
	// minWord is shorter than any CID or hexadecimal digest in use.
	minWord = 32
	// maxEscape is how many letters and digits an escape, such as \n, %2F or \u002F, joins to the next word.
	maxEscape = 5
)

// DecodeWords yields the bytes of each long alphanumeric word that is a CID or is
// hexadecimal. Unlike [Find] it looks inside a word only after an escape, which makes
// it fast enough for gigabytes of data.
func DecodeWords(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		// Any word that is long enough covers one of these offsets.
		for at := minWord - 1; at < len(data); at += minWord {
			start := at
			for at < len(data) && isAlphanumeric(data[at]) {
				at++
			}
			for at > start && start > 0 && isAlphanumeric(data[start-1]) {
				start--
			}
			if at-start < minWord || at-start > MaxLength {
				continue
			}
			lastStart := start
			if start > 0 && (data[start-1] == '\\' || data[start-1] == '%') {
				lastStart += maxEscape
			}
			for ; start <= lastStart; start++ {
				if decoded, err := decodeWord(string(data[start:at])); err == nil && !yield(decoded) {
					return
				}
			}
		}
	}
}

func decodeWord(word string) ([]byte, error) {
	word = strings.TrimPrefix(word, "0x")
	if c, err := cid.Decode(word); err == nil {
		return c.Bytes(), nil
	}
	return hex.DecodeString(word)
}
