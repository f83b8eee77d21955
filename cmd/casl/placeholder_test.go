package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func inlineCID(t *testing.T, codec uint64, content string) string {
	hash, err := multihash.Encode([]byte(content), multihash.IDENTITY)
	storetest.Must(t, err)
	return cid.NewCidV1(codec, hash).String()
}

func jsonLink(c any) string { return fmt.Sprintf(`{"/":"%s"}`, c) }

func TestGCRefusesARootThatKeepsNothing(t *testing.T) {
	c := newCLI(t)
	precious, other := c.put("precious"), c.put("other")
	for _, root := range []string{
		"bafkqaaa",
		inlineCID(t, cid.Raw, "a small file"),
		inlineCID(t, cid.DagProtobuf, "\x0a\x02\x08\x01"),
		inlineCID(t, cid.DagJSON, jsonLink("bafkqaaa")),
		inlineCID(t, cid.DagJSON, jsonLink(storetest.CID(cid.Raw, "absent"))),
	} {
		c.exits(exitFailure, "keeps no block", "gc", "--delete", "--grace", "0", root)
		c.exits(exitFailure, "keeps no block", "gc", "--delete", "--grace", "0", other, root)
	}
	c.ok("gc", "--delete", "--grace", "0", inlineCID(t, cid.DagJSON, jsonLink(precious)))
	if left := c.ok("ls"); left != precious {
		t.Errorf("left %q", left)
	}
}

// withRoot gives a CAR another header, with one root.
func withRoot(car, root string) string {
	length, n := binary.Uvarint([]byte(car))
	id := cid.MustParse(root).Bytes()
	header := slices.Concat([]byte("\xa2\x65roots\x81\xd8\x2a"), []byte{0x41 + byte(len(id)), 0}, id, []byte("\x67version\x01"))
	return string(append([]byte{byte(len(header))}, header...)) + car[n+int(length):]
}

func TestImportPrintsTheRealRootsForAPlaceholder(t *testing.T) {
	source, target := newCLI(t), newCLI(t)
	file, loose := source.fed(strings.Repeat("0123456", 20)).ok("add", "--chunker", "size-32", "-"), source.put("loose")
	car := source.exits(exitOK, "", "export", "-o", "-", file, loose).stdout
	roots := target.fed(withRoot(car, "bafkqaaa")).exits(exitOK, "bafkqaaa keeps no block", "import").stdout
	if roots != file+"\n"+loose+"\n" {
		t.Fatalf("printed %q", roots)
	}
	if target.fed(roots).ok("gc", "--delete", "--grace", "0", "--roots", "-"); len(target.ok("ls")) != len(source.ok("ls")) {
		t.Error("the printed roots do not keep the CAR")
	}

	small := inlineCID(t, cid.Raw, "a small file")
	if got := target.fed(source.exits(exitOK, "", "export", "-o", "-", small).stdout).ok("import"); got != small {
		t.Errorf("printed %q for a file that is its own root", got)
	}
}
