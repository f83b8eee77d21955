// Package display words values for people.
package display

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/multiformats/go-multicodec"
)

// Escaped is text with Go's escapes for all that a terminal would act on, but for one character.
func Escaped(text string, except rune) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == except {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Codec is a codec's name, or else its number.
func Codec(codec uint64) string {
	if code := multicodec.Code(codec); code.Tag() != "<unknown>" {
		return code.String()
	}
	return fmt.Sprintf("%#x", codec)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)

// ShellWord is text as one argument of a command that the user is to paste.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
