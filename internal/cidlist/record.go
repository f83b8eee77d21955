package cidlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"unicode"
)

const (
	maxLine = 64 << 10
	// maxJSON has room for the three million pins of one `ipfs pin ls --enc=json`.
	maxJSON      = 256 << 20
	maxJSONDepth = 32
)

// record is a line of text that is not blank, or a JSON object or array of any number of lines.
type record struct {
	text   string
	isJSON bool
	line   int
}

type recordReader struct {
	in      *bufio.Reader
	line    int
	afterCR bool
	buf     []byte
}

// next fails with [io.EOF] at the end.
func (r *recordReader) next() (next record, err error) {
	first, err := r.skipBlanks()
	next = record{line: r.line, isJSON: first == '{' || first == '['}
	if err != nil {
		return next, err
	}
	if r.buf = r.buf[:0]; next.isJSON {
		err = r.readJSON()
	} else {
		err = r.readLine()
	}
	next.text = string(r.buf)
	return next, err
}

// count keeps the line number. A line ends with LF, CR or both.
func (r *recordReader) count(char rune) {
	if char == '\r' || char == '\n' && !r.afterCR {
		r.line++
	}
	r.afterCR = char == '\r'
}

// skipBlanks also skips invisible characters, such as the byte order marks of
// files that were joined. It leaves the character that it returns unread.
func (r *recordReader) skipBlanks() (rune, error) {
	for {
		char, _, err := r.in.ReadRune()
		if err != nil {
			return 0, err
		}
		if !isBlank(char) {
			return char, r.in.UnreadRune()
		}
		r.count(char)
	}
}

func isBlank(char rune) bool {
	return unicode.IsSpace(char) || char > unicode.MaxASCII && unicode.Is(unicode.Cf, char)
}

func (r *recordReader) readByte() (byte, error) {
	b, err := r.in.ReadByte()
	if err == nil {
		r.count(rune(b))
	}
	return b, err
}

func (r *recordReader) readLine() error {
	for len(r.buf) <= maxLine {
		b, err := r.readByte()
		if err == io.EOF || b == '\r' || b == '\n' { //nolint:errorlint // a reader returns it bare
			return nil
		} else if err != nil {
			return err
		}
		r.buf = append(r.buf, b)
	}
	return fmt.Errorf("longer than %d bytes; want one CID a line", maxLine)
}

// readJSON reads up to the closing bracket. A json.Decoder would read past it,
// into lines that may be plain text.
func (r *recordReader) readJSON() error {
	var depth int
	var quoted, escaped bool
	for len(r.buf) < maxJSON {
		b, err := r.readByte()
		if err == io.EOF { //nolint:errorlint // a reader returns it bare
			return errors.New("the JSON that starts here is cut short")
		} else if err != nil {
			return err
		}
		r.buf = append(r.buf, b)
		switch {
		case escaped:
			escaped = false
		case b == '"':
			quoted = !quoted
		case quoted:
			escaped = b == '\\'
		case b == '{' || b == '[':
			if depth++; depth > maxJSONDepth {
				return fmt.Errorf("the JSON nests over %d deep", maxJSONDepth)
			}
		case b == '}' || b == ']':
			if depth--; depth == 0 {
				return nil
			}
		}
	}
	return fmt.Errorf("a JSON value of over %d MiB; want one a line, as `ipfs pin ls --stream` prints them", maxJSON>>20)
}
