package layout

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/internal/cidscan"
)

const maxReferenceLength = 16 << 10

// ParseCID parses a CID as people paste it. Package flatfs lists the forms.
func ParseCID(text string) (cid.Cid, error) {
	c, below, err := ParseReference(text)
	if err == nil && below != "" {
		return cid.Undef, invalidCID(text, fmt.Errorf("it names the path %.100q inside %s, and not a block", below, c))
	}
	return c, err
}

// ParseReference is [ParseCID] for text that may go on with a path inside the CID's tree.
func ParseReference(text string) (c cid.Cid, below string, err error) {
	if len(text) > maxReferenceLength {
		return cid.Undef, "", invalidCID(text, fmt.Errorf("it is longer than %d characters", maxReferenceLength))
	}
	reference := unquote(TrimText(text))
	if c, err = decodeCID(reference); err == nil { // first, since base64 has slashes
		return c, "", nil
	}
	c, below, err = parseReference(reference)
	if err = cmp.Or(checkOneCID(reference, c, below), err); err != nil {
		return cid.Undef, "", invalidCID(reference, err)
	}
	return c, strings.Trim(below, "/"), nil
}

// checkOneCID looks for a CID in the parts of the text that parsing has passed
// over: a file's directories and extension, or a URL's host, query and fragment. If
// parsing has failed, c is undefined and a second CID is the likely cause.
func checkOneCID(text string, c cid.Cid, below string) error {
	matches, inPath := cidscan.Find(text), cidscan.Find(below)
	if !c.Defined() {
		matches = slices.DeleteFunc(matches, func(m cidscan.Match) bool { return !m.CID.Defined() })
		if len(matches) == 0 {
			return nil
		}
		c = matches[0].CID
	}
	for _, match := range matches {
		switch {
		case match.Repeats(c):
		case slices.ContainsFunc(inPath, func(m cidscan.Match) bool { return m.CID == match.CID }):
		case match.CID.Defined():
			return errors.New("there are several CIDs in it; give each by itself")
		default:
			return fmt.Errorf("%.100q in it looks like a second CID, mistyped", match.Text)
		}
	}
	return nil
}

func unquote(text string) string {
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"<", ">"}, {"“", "”"}, {"‘", "’"}} {
		if inner, ok := strings.CutPrefix(text, quotes[0]); ok && strings.HasSuffix(inner, quotes[1]) {
			return strings.TrimSpace(strings.TrimSuffix(inner, quotes[1]))
		}
	}
	return text
}

func parseReference(text string) (c cid.Cid, below string, err error) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok && !strings.Contains(scheme, "/") {
		return parseURL(strings.ToLower(scheme), rest)
	}
	path := strings.TrimPrefix(strings.TrimPrefix(text, "dweb:"), "/")
	first, rest, _ := strings.Cut(path, "/")
	switch strings.ToLower(first) {
	case "ipns":
		return cid.Undef, "", errIPNS
	case "ipfs", "ipld":
		if c, below, err = parseRooted(rest); err == nil {
			return c, below, nil
		}
	default:
		if c, err := decodeCID(first); err == nil {
			return c, rest, nil
		}
		if strings.Contains(strings.Trim(first, "."), ".") && !strings.HasPrefix(text, "/") { // a URL as an address bar shows it
			if c, below, err := parseURL("https", text); err == nil {
				return c, below, nil
			}
		}
	}
	c, fileErr := parseFileName(text[strings.LastIndexAny(text, `/\`)+1:])
	switch {
	case fileErr == nil:
		return c, "", nil
	case err != nil:
		return cid.Undef, "", err
	case len(first) >= 32: // meant as a CID, and not as a directory
		_, err = parseFileName(first)
	}
	if err == nil {
		err = fileErr
	}
	return cid.Undef, "", err
}

var errIPNS = errors.New("an IPNS name must be resolved to a CID first")

// parseRooted parses CID[/path].
func parseRooted(path string) (c cid.Cid, below string, err error) {
	root, below, _ := strings.Cut(path, "/")
	c, err = decodeCID(root)
	return c, below, err
}

// parseURL does not use url.Parse, because a CID is no host name: it may have
// capitals, or hints after a semicolon.
func parseURL(scheme, rest string) (c cid.Cid, below string, err error) {
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if rest, err = url.PathUnescape(rest); err != nil {
		return cid.Undef, "", err
	}
	host, path, _ := strings.Cut(rest, "/")
	switch scheme {
	case "ipfs":
		return parseRooted(strings.TrimPrefix(rest, "ipfs/"))
	case "ipns":
		return cid.Undef, "", errIPNS
	case "rasl", "web+rasl":
		host, _, _ = strings.Cut(host, ";")
		return parseRooted(host + "/" + path)
	case "http", "https":
	default:
		return cid.Undef, "", fmt.Errorf("the scheme %.20q is none of ipfs, rasl, http and https", scheme)
	}
	var hostErr error
	if label, domain, _ := strings.Cut(host, "."); strings.HasPrefix(strings.ToLower(domain), "ipfs.") {
		// gateway.ipfs.io has this shape too.
		if c, below, hostErr = parseRooted(label + "/" + path); hostErr == nil {
			return c, below, nil
		}
	}
	for _, prefix := range []string{"ipfs/", ".well-known/rasl/"} {
		if len(path) >= len(prefix) && strings.EqualFold(path[:len(prefix)], prefix) {
			return parseRooted(path[len(prefix):])
		}
	}
	switch {
	case strings.HasPrefix(path, "ipns/") || strings.Contains(host, ".ipns."):
		return cid.Undef, "", errIPNS
	case hostErr != nil:
		return cid.Undef, "", hostErr
	}
	return cid.Undef, "", errors.New("the URL has no /ipfs/CID path and no CID.ipfs host")
}

// parseFileName parses a block's name in any layout, with any extension.
func parseFileName(file string) (cid.Cid, error) {
	stem, _ := splitName(file)
	if name := parseStem(stem); name.CID.Defined() {
		return name.CID, nil
	}
	if strings.HasPrefix(stem, "CIQ") {
		return cid.Undef, fmt.Errorf("a FlatFS key that starts with CIQ has %d base32 characters and ends in A, I, Q or Y", daslKeyLength)
	}
	return decodeCID(stem) // for its error
}
