package cidlist

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/cidscan"
)

// role is what a JSON field holds.
type role uint8

const (
	unknown role = iota
	entry
	entryKeys // an object whose keys are entries
	freeText
	totals
	failure
	finding
)

// fields has the paths, in lower case, that Kubo and casl print. An array adds
// nothing to a path, and a key that is an entry adds "*".
var fields = map[string]role{
	"": entry, "./": entry, ".cid": entry, ".cid./": entry, ".roots": entry,
	".hash": entry, ".ref": entry, ".pins": entry, ".root.cid./": entry,
	".keys": entryKeys,
	".name": freeText, ".path": freeText, ".file": freeText, ".type": freeText, ".keys.*.name": freeText, ".keys.*.type": freeText,
	".stats": totals, ".live": totals,
	".err": failure, ".message": failure, ".root.pinerrormsg": failure,
	".kind": finding, ".action": finding,
}

// jsonParser goes token by token, since a map would drop a key that comes twice.
type jsonParser struct {
	*parser
	tokens *json.Decoder
	// recognized is set once a field shows that the value is a part of a list.
	recognized bool
}

func (p *parser) parseJSON(text string) error {
	if !json.Valid([]byte(text)) {
		return errors.New("it starts with a bracket but is not valid JSON; want JSON, or one CID a line")
	}
	j := jsonParser{parser: p, tokens: json.NewDecoder(strings.NewReader(text))}
	j.tokens.UseNumber()
	j.recognized = strings.Trim(text, "[]{} \t\r\n") == ""
	if err := j.value(""); err != nil || j.recognized {
		return err
	}
	return errors.New(`the JSON has no field that lists a CID, such as "cid"`)
}

func (j *jsonParser) value(path string) error {
	token, err := j.tokens.Token()
	if err != nil {
		return err
	}
	switch fields[path] {
	case finding: // not every file in such a report is one to delete, or to keep
		return errors.New("this is a report of `casl verify` or `casl repair`; pick the CIDs from it, as with jq")
	case entry, entryKeys, totals:
		j.recognized = j.recognized || path != ""
	}
	switch token := token.(type) {
	case string:
		return j.text(token, path, fields[path])
	case json.Delim:
		for j.tokens.More() && err == nil {
			if token == '[' {
				err = j.value(path)
			} else {
				err = j.member(path)
			}
		}
		if err == nil {
			_, err = j.tokens.Token() // the closing bracket
		}
	}
	return err
}

func (j *jsonParser) member(path string) error {
	token, err := j.tokens.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	keyRole, step := unknown, fmt.Sprintf(".%.40s", strings.ToLower(key))
	if fields[path] == entryKeys {
		keyRole, step = entry, ".*"
	}
	if err := j.text(key, path, keyRole); err != nil {
		return err
	}
	return j.value(path + step)
}

func (j *jsonParser) text(text, path string, r role) error {
	switch {
	case r == failure && text != "":
		return fmt.Errorf("the command that printed the list failed: %.200q", text)
	case path == ".ref" && text == "": // the next field says why
	case r == entry:
		c, err := flatfs.ParseCID(text)
		j.CIDs, j.recognized = append(j.CIDs, c), true
		return err
	case r == freeText:
		j.mention(text, false)
	case len(cidscan.Find(text)) > 0:
		return fmt.Errorf("the JSON has a CID in %.100q, which is no field of a known list; pick the CIDs from it, as with jq", "."+strings.TrimPrefix(path, "."))
	}
	return nil
}
