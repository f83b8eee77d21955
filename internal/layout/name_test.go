package layout

import (
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
)

const (
	exampleCID = "bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4"
	exampleKey = "CIQK33ROR62ULHE3Z4D5PV4NCGB36QFH6YHVPJKKDEMUQAOJUJ7K3BY"
)

var (
	flatFS = Layout{Format: FlatFS}
	casl   = Layout{Format: CASL}
	helia  = Layout{Format: Helia, Shard: Suffix(2), Extension: ".data"}
	flat   = Layout{Format: Flat}
)

func TestRecognizeAgreesWithParseCID(t *testing.T) {
	want := cid.MustParse(exampleCID)
	legacy := strings.ToUpper(exampleCID[1:])
	for _, c := range []struct {
		layout    Layout
		path      string
		placement Placement
	}{
		{flatFS, "3B/" + exampleKey + ".data", Canonical},
		{flatFS, "XX/" + exampleKey + ".data", Misplaced},
		{flatFS, "3b/" + strings.ToLower(exampleKey) + ".data", Misplaced},
		{flatFS, "nq/" + exampleCID, Misplaced},
		{flatFS, "NQ/" + legacy + ".data", Legacy},
		{flatFS, "3B/" + exampleKey + ".data.bak", Stray},
		{casl, "nq/" + exampleCID, Canonical},
		{casl, "NQ/" + strings.ToUpper(exampleCID), Misplaced},
		{casl, "BY/B" + exampleKey + ".data", Misplaced},
		{helia, "BY/B" + exampleKey + ".data", Canonical},
		{helia, "3B/B" + exampleKey + ".data", Misplaced},
		{flat, exampleCID, Canonical},
		{flat, exampleCID + ".bin", Misplaced},
	} {
		name := Recognize(c.layout, c.path)
		if name.Placement != c.placement || c.placement != Stray && name.CID != want {
			t.Errorf("%s in %s: got placement %d and %s, want %d", c.path, c.layout, name.Placement, name.CID, c.placement)
		}
		if got, err := ParseCID(c.path); got != want {
			t.Errorf("ParseCID(%s) = %s, %v", c.path, got, err)
		}
	}
}

// Read as Helia's, this name is a valid multihash too: function 1, with 0x55 bytes.
func TestACanonicalCIDIsNotTakenForHelia(t *testing.T) {
	c := cid.NewCidV1(cid.Raw, append([]byte{0, 83}, make([]byte, 83)...))
	if name := Recognize(casl, "zz/"+c.String()); name.CID != c {
		t.Errorf("got %s, want %s", name.CID, c)
	}
}

func TestKeyPathAllocatesOnlyThePath(t *testing.T) {
	key := Key(cid.MustParse(exampleCID))
	for _, l := range []Layout{flatFS, casl} {
		n, _ := NewNamer(l)
		if allocations := testing.AllocsPerRun(100, func() { _, _ = n.KeyPath(key) }); allocations > 1 {
			t.Errorf("%s: %v allocations", l, allocations)
		}
	}
}

func FuzzRecognize(f *testing.F) {
	for _, path := range []string{"3B/" + exampleKey + ".data", "nq/" + exampleCID, "BY/B" + exampleKey + ".data", exampleCID, "LL/HELLO.data"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		for _, l := range []Layout{flatFS, casl, helia, flat} {
			name := Recognize(l, path)
			if name.CID.Defined() == (name.Placement == Stray) {
				t.Fatalf("%s: placement %d with CID %s", l, name.Placement, name.CID)
			}
			if back, err := l.Path(name.CID); err == nil && (back == path) != (name.Placement == Canonical) {
				t.Fatalf("%s: placement %d, but the block belongs at %s", l, name.Placement, back)
			}
		}
	})
}
