package flatfs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ipfs/boxo/datastore/dshelp"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"
	"github.com/multiformats/go-multihash"
	"pgregory.net/rapid"

	"github.com/caslfs/flatfs"
)

const (
	exampleCID = "bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4"
	exampleKey = "CIQK33ROR62ULHE3Z4D5PV4NCGB36QFH6YHVPJKKDEMUQAOJUJ7K3BY"
)

// referencePath goes the long way, through other projects' code only.
func referencePath(l flatfs.Layout, c cid.Cid) string {
	name, extension := cid.NewCidV1(c.Type(), c.Hash()).String(), l.Extension
	if l.Format == flatfs.FlatFS {
		name, extension = dshelp.MultihashToDsKey(c.Hash()).String()[1:], ".data"
	}
	return must(stock.ParseShardFunc(l.Shard.String())).Func()(name) + "/" + name + extension
}

func drawLayout(t *rapid.T) flatfs.Layout {
	rule := rapid.SampledFrom([]func(int) *flatfs.ShardIdV1{flatfs.Prefix, flatfs.Suffix, flatfs.NextToLast}).Draw(t, "rule")
	return flatfs.Layout{
		Format:    rapid.SampledFrom(bothFormats).Draw(t, "format"),
		Shard:     rule(rapid.IntRange(1, 70).Draw(t, "length")),
		Extension: rapid.SampledFrom([]string{"", ".data"}).Draw(t, "extension"),
	}
}

func drawCID(t *rapid.T, shortest, longest int) cid.Cid {
	code := rapid.SampledFrom([]uint64{multihash.SHA2_256, multihash.BLAKE3, multihash.IDENTITY, privateCodec}).Draw(t, "hash")
	digest := rapid.SliceOfN(rapid.Byte(), shortest, longest).Draw(t, "digest")
	return cid.NewCidV1(rapid.SampledFrom(someCodecs).Draw(t, "codec"), must(multihash.Encode(digest, code)))
}

func TestPathsMatchTheLibrariesAndRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, c := drawLayout(t), drawCID(t, 0, 128)
		path, key := must(l.Path(c)), dshelp.MultihashToDsKey(c.Hash())
		want := c
		if l.Format == flatfs.FlatFS {
			want = must(flatfs.KeyCID(key))
		}
		if path != referencePath(l, c) || must(l.CID(path)) != want || must(l.Key(path)) != key || flatfs.Key(c) != key ||
			must(l.KeyPath(key)) != referencePath(l, cid.NewCidV1(cid.Raw, c.Hash())) {
			t.Fatalf("%s in %s: %s", c, l, path)
		}
	})
}

func checkFastPath(t interface{ Fatalf(string, ...any) }, l flatfs.Layout, text string) {
	got, err := l.PathOfString(text)
	c, slowErr := cid.Decode(text)
	if err == nil && (slowErr != nil || got != referencePath(l, c)) || err != nil && slowErr == nil && c.String() == text && len(text) < 200 {
		t.Fatalf("%q in %s: %q, %v; go-cid says %s, %v", text, l, got, err, c, slowErr)
	}
}

func TestFastPathEqualsTheGeneralOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkFastPath(t, drawLayout(t), drawCID(t, 32, 32).String()) })
	for _, format := range bothFormats {
		for i := range exampleCID {
			for c := range 256 {
				checkFastPath(t, flatfs.Layout{Format: format, Shard: flatfs.Suffix(2)}, exampleCID[:i]+string([]byte{byte(c)})+exampleCID[i+1:])
			}
		}
	}
}

func TestHasLooksWhereAPutWrites(t *testing.T) {
	alone(t, func(r rig) {
		var looked string
		d := r.hook(func(call, path string) error {
			if call == "Stat" && looked == "" {
				looked = path
			}
			return nil
		}).open().Datastore()
		check := func(key datastore.Key) {
			looked = ""
			want, _ := r.layout.KeyPath(key)
			equal(r, "found", must(d.Has(ctx, key)), false)
			equal(r, "the path of "+key.String(), looked, want)
		}
		for _, b := range newBlocks(200, 8) {
			check(b.key())
		}
		for i := range exampleKey {
			for c := range 256 {
				if text := exampleKey[:i] + string([]byte{byte(c)}) + exampleKey[i+1:]; !strings.HasSuffix(text, "/") {
					check(datastore.RawKey("/" + text))
				}
			}
		}
	}, bothFormats...)
}

func TestFastPathAllocatesOnce(t *testing.T) {
	for format, want := range map[flatfs.Format]string{flatfs.FlatFS: "3B/" + exampleKey + ".data", flatfs.CASL: "nq/" + exampleCID} {
		var path string
		atMost(t, "allocations", testing.AllocsPerRun(100, func() { path, _ = flatfs.Layout{Format: format}.PathOfString(exampleCID) }), 1)
		equal(t, "path", path, want)
	}
}

func TestLookalikesAreDetected(t *testing.T) {
	inFormat(t, flatfs.CASL, func(r rig) {
		for _, c := range []struct {
			files, layout string
			opening       error
		}{
			{"JA/BCIQCZ4SNXJP3BIYOE3UDWKWFXHRJ4GYWDZOB7J2CLZZQIM3CSOFZQJA.data", "helia suffix/2", flatfs.ErrWrongLayout},
			{"nq/" + exampleCID + ".data", "casl next-to-last/2 .data", nil},
			{"baf/" + exampleCID + " README.md", "casl prefix/3", nil},
			{"3B/" + exampleKey + ".data", "flatfs next-to-last/2", flatfs.ErrShardingFileMissing},
			{exampleCID, "flat", flatfs.ErrWrongLayout},
			{"nq/" + exampleCID + " 3B/" + exampleKey + ".data", "", flatfs.ErrMixedLayouts},
			{"nq/" + exampleCID + " CONVERTING", "", flatfs.ErrConverting},
			{"SHARDING", "", flatfs.ErrBadMarker},
		} {
			r.sub(fmt.Sprintf("%.8s", c.files), func(r rig) {
				for name := range strings.FieldsSeq(c.files) {
					r.write(name, nil)
				}
				b := must(flatfs.OpenFolder(r.dir, flatfs.Options{ReadOnly: true}))
				defer b.Close()
				if c.layout != "" {
					equal(r, "layout", must(flatfs.Detect(ctx, b)).Layout.String(), c.layout)
				}
				if err := errorOf(r.try(flatfs.Options{Create: true})); c.opening == nil {
					r.ok(err)
				} else {
					fails(r, err, c.opening)
				}
			})
		}
		r.open()
		fails(r, errorOf(r.try(flatfs.Options{Layout: flatfs.Layout{Format: flatfs.FlatFS}})), flatfs.ErrWrongLayout)
		r.write("SHARDING", []byte(flatfs.IPFS_DEF_SHARD_STR))
		fails(r, errorOf(r.try(flatfs.Options{})), flatfs.ErrMixedLayouts, "flatfs", "casl")
	})
}
