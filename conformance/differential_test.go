package conformance_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

// The JavaScript follows the spec's text, so this finds where text and code part ways.
func TestJavaScriptAgreesOnDamagedCIDs(t *testing.T) {
	needNode(t)
	const edits = "abzABZ01279=+/-_ Qm"
	random, cases := rand.New(rand.NewPCG(1, 2)), vectors.Load().Paths
	requests := make([]request, 10_000)
	var lines bytes.Buffer
	for i := range requests {
		text := cases[random.IntN(len(cases))].Input
		at := min(random.IntN(len(text)+8), random.IntN(4*len(text)), len(text)-1) // often the header or the last digit
		text = text[:at] + strings.Repeat(string(edits[random.IntN(len(edits))]), random.IntN(2)) + text[at+random.IntN(2):]
		layout := []vectors.Layout{vectors.DefaultCASL(), vectors.DefaultFlatFS()}[i%2]
		requests[i] = request{ID: i, Op: conformance.OpPath, Layout: layout, CID: &text}
		_ = json.NewEncoder(&lines).Encode(requests[i])
	}
	node := exec.Command("node", "adapters/js/adapter.mjs")
	node.Stdin = &lines
	output, err := node.Output()
	if err != nil {
		t.Fatal(err)
	}
	answers, valid := json.NewDecoder(bytes.NewReader(output)), 0
	for _, r := range requests {
		var theirs response
		if err := answers.Decode(&theirs); err != nil {
			t.Fatal(err)
		}
		ours := caslfs.Answer(t.Context(), r)
		if theirs.Error == "" {
			valid++
		}
		mayRefuse := theirs.Error == vectors.InvalidCID && !spelledExactly(*r.CID)
		if (theirs.Path != ours.Path || theirs.Error != ours.Error) && !mayRefuse {
			t.Errorf("%q: Go gives %q %s, and JavaScript %q %s", *r.CID, ours.Path, ours.Message, theirs.Path, theirs.Message)
		}
	}
	if valid < len(requests)/10 || valid > len(requests)*9/10 {
		t.Errorf("%d of %d inputs are valid, which tests little", valid, len(requests))
	}
}

// spelledExactly says whether text is just what encoding its CID in its base gives.
func spelledExactly(text string) bool {
	c, err := cid.Decode(text)
	if err != nil || c.Version() == 0 {
		return err == nil && c.String() == text
	}
	again, _ := c.StringOfBase(multibase.Encoding(text[0]))
	return again == text
}
