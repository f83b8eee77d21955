package links

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/ipld/go-ipld-prime/codec/dagcbor"
	"github.com/ipld/go-ipld-prime/codec/dagjson"
	"github.com/polydawn/refmt/cbor"
	"github.com/polydawn/refmt/json"
	"github.com/polydawn/refmt/shared"
	"github.com/polydawn/refmt/tok"

	"github.com/caslfs/flatfs/internal/cidscan"
)

// decodeCBOR and decodeJSON call go-ipld-prime's Unmarshal and not its Decode, so that
// they can filter the tokens through [anyInteger] and [shortLinks].

var errTrailingBytes = errors.New("there are bytes after its end")

func cborTokens(r *bytes.Reader) shared.TokenSource {
	return anyInteger{cbor.NewDecoder(cbor.DecodeOptions{CoerceUndefToNull: true, RejectIndefinite: true}, r)}
}

func decodeCBOR(found *linkCollector, data []byte) error {
	rest := bytes.NewReader(data)
	// No valid block uses more than 16 units of the decoder's budget for each byte.
	options := dagcbor.DecodeOptions{AllowLinks: true, RelaxedDecode: true, AllocationBudget: 16*int64(len(data)) + 1}
	err := dagcbor.Unmarshal(found, cborTokens(rest), options)
	if err == nil && rest.Len() > 0 {
		return errTrailingBytes
	}
	return err
}

func decodeJSON(found *linkCollector, data []byte) error {
	rest := bytes.NewReader(bytes.TrimRight(data, " \t\r\n\x00"))
	err := dagjson.Unmarshal(found, shortLinks{anyInteger{json.NewDecoder(rest)}}, dagjson.DecodeOptions{ParseLinks: true, ParseBytes: true})
	if err == nil && rest.Len() > 0 {
		return errTrailingBytes
	}
	return err
}

// anyInteger goes on past an integer that is valid but does not fit an int64.
// The tokenizers have read all of it when they fail, and no link needs its value.
type anyInteger struct{ shared.TokenSource }

func (a anyInteger) Step(token *tok.Token) (done bool, err error) {
	done, err = a.TokenSource.Step(token)
	if err != nil && token.Type == tok.TInt && outOfRange(err) {
		return false, nil
	}
	return done, err
}

// shortLinks cuts a string that, as a link, would be a long CID in base58 or
// base36, which take quadratic time to decode. What is left is no valid link, and
// no other string's value is needed.
type shortLinks struct{ shared.TokenSource }

func (s shortLinks) Step(token *tok.Token) (done bool, err error) {
	done, err = s.TokenSource.Step(token)
	if token.Type == tok.TString && len(token.Str) > cidscan.MaxLength && strings.ContainsAny(token.Str[:1], "zZkK") {
		token.Str = token.Str[:1]
	}
	return done, err
}

func outOfRange(err error) bool {
	return errors.Is(err, strconv.ErrRange) || strings.HasPrefix(err.Error(), "cbor: negative integer out of") // this error has no type
}
