package kuborepo

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// These functions edit valid JSON in place, so that its order, spacing and
// numbers stay as the user left them.

// member is a value in an object or array, by its offsets.
type member struct {
	key string
	// gap is where the member before it ends, or else just past the bracket.
	gap, start, end int
}

func members(text []byte) (all []member) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	bracket, _ := decoder.Token()
	for decoder.More() {
		m := member{gap: int(decoder.InputOffset())}
		m.gap = len(bytes.TrimRight(text[:m.gap], " \t\r\n"))
		if bracket == json.Delim('{') {
			key, _ := decoder.Token()
			m.key, _ = key.(string)
		}
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return nil
		}
		m.end = int(decoder.InputOffset())
		m.start = m.end - len(value)
		all = append(all, m)
	}
	return all
}

// lookUp ignores letter case and takes the last of several, as encoding/json does.
func lookUp(object []byte, key string) (member, bool) {
	for _, m := range slices.Backward(members(object)) {
		if strings.EqualFold(m.key, key) {
			return m, true
		}
	}
	return member{}, false
}

// editMember replaces a member's value by what edit makes of it.
func editMember(text []byte, m member, edit func([]byte) ([]byte, error)) ([]byte, error) {
	value, err := edit(text[m.start:m.end])
	return slices.Concat(text[:m.start], value, text[m.end:]), err
}

// set needs an object that has a member. A new one is spaced like the last.
func set(object []byte, key string, value any) []byte {
	encoded, _ := json.Marshal(value) // a string or a bool
	if m, ok := lookUp(object, key); ok {
		return slices.Concat(object[:m.start], encoded, object[m.end:])
	}
	all := members(object)
	last := all[len(all)-1]
	lead := object[last.gap:last.start]
	indent := bytes.ReplaceAll(lead[:bytes.IndexByte(lead, '"')], []byte(","), nil)
	colon := lead[bytes.LastIndexByte(lead, '"')+1:]
	return slices.Concat(object[:last.end], []byte(","), indent, []byte(`"`+key+`"`), colon, encoded, object[last.end:])
}

// unset needs an object that has another member.
func unset(object []byte, key string) []byte {
	m, ok := lookUp(object, key)
	if !ok {
		return object
	}
	if m == members(object)[0] { // its comma comes after it
		m.end += bytes.IndexByte(object[m.end:], ',') + 1
	}
	return slices.Concat(object[:m.gap], object[m.end:])
}
