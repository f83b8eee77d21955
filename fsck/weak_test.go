package fsck

import (
	"context"
	"io"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestAShortDigestIsNotVerifiedButIsStillRepaired(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 0)
	short, first, _ := storetest.Collision()
	md5, err := cid.V1Builder{Codec: cid.Raw, MhType: multihash.MD5}.Sum([]byte(numbered(0)))
	must(t, err)
	f.Write(f.Path(short), first)
	f.Write(f.Path(md5), "damaged")
	if report, found := verify(f); report.Healthy != 0 || !maps.Equal(found, map[string]Kind{f.Path(short): Unverifiable, f.Path(md5): Corrupt}) {
		t.Fatalf("got %+v and %v", report, found)
	}
	from := []Source{func(_ context.Context, _ []cid.Cid, offer func(cid.Cid, int64, io.Reader) error) error {
		return offer(md5, int64(len(numbered(0))), strings.NewReader(numbered(0)))
	}}
	wantRepair(f, RepairOptions{From: from, DryRun: true}, map[Action]int64{Restored: 1})
	wantRepair(f, RepairOptions{From: from}, map[Action]int64{Restored: 1})
	wantSound(f, 0)
}

func TestAMisplacedCollisionDoesNotReplaceTheBlock(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 1)
	c, first, second := storetest.Collision()
	name := path.Base(f.Path(c))
	f.Write(f.Path(c), first)
	f.Write("lost/"+name, second)
	wantRepair(f, RepairOptions{}, map[Action]int64{Moved: 1, SetAside: 1})
	if files := f.Files(); files[f.Path(c)] != first || files[QuarantineFolder+"/"+name] != second {
		t.Errorf("got %v", files)
	}
}

func TestAnUnverifiableBlockIsFoundByItsMultihash(t *testing.T) {
	f := storetest.New(t, t.TempDir(), casl, 1)
	keccak, _ := multihash.Encode(make([]byte, 28), multihash.KECCAK_224)
	f.Write(f.Path(cid.NewCidV1(0x7777, keccak)), "unchecked")
	wantRepair(f, RepairOptions{}, map[Action]int64{Rebuilt: 1})
	f.WantBlocks(1, 1)
}
