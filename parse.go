package flatfs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-base32"
	"github.com/multiformats/go-multibase"

	"github.com/caslfs/flatfs/internal/cidscan"
)

const (
	maxCIDLength       = cidscan.MaxLength
	maxReferenceLength = 16 << 10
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
	if len(text) > maxCIDLength {
		return cid.Undef, fmt.Errorf("it is longer than %d characters", maxCIDLength)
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

// ParseCID parses a CID as people paste it. Beyond [DecodeCID] it takes spaces
// and quotes around it, /ipfs/CID, ipfs://CID, rasl://CID, gateway URLs, a FlatFS
// key, and the name or path of a block's file. A key gives a raw CIDv1. Text that
// holds a second CID, wherever it is, is an error.
func ParseCID(text string) (cid.Cid, error) {
	c, below, err := ParseReference(text)
	if err == nil && below != "" {
		return cid.Undef, invalidCID(text, fmt.Errorf("it names the path %.100q inside %s, and not a block", below, c))
	}
	return c, err
}

// ParseReference is [ParseCID] for text that may go on with a path inside the
// CID's tree. It returns that path unescaped, with no slash at either end. A
// second CID is an error unless it is in that path.
func ParseReference(text string) (c cid.Cid, below string, err error) {
	if len(text) > maxReferenceLength {
		return cid.Undef, "", invalidCID(text, fmt.Errorf("it is longer than %d characters", maxReferenceLength))
	}
	reference := unquote(trimText(text))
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
// over: a file's folders and extension, or a URL's host, query and fragment. If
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
	case len(first) >= 32: // meant as a CID, and not as a folder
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
	name, _, _ := strings.Cut(file, ".")
	c, err := decodeCID(name)
	if err == nil {
		return c, nil
	}
	for _, key := range []string{name, strings.TrimPrefix(strings.ToUpper(name), "B")} { // the second is Helia's
		decoded, keyErr := base32.RawStdEncoding.DecodeString(key)
		if keyErr != nil || !strings.EqualFold(base32.RawStdEncoding.EncodeToString(decoded), key) {
			continue
		}
		if _, ok := digestOf(decoded); ok {
			return cid.NewCidV1(cid.Raw, decoded), nil
		}
		if c, err := cid.Cast(decoded); err == nil { // a key of Kubo's repo version 11 or older
			return c, nil
		}
	}
	if strings.HasPrefix(name, "CIQ") {
		err = fmt.Errorf("a FlatFS key that starts with CIQ has %d base32 characters and ends in A, I, Q or Y", daslKeyLength)
	}
	return cid.Undef, err
}
