package generator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"

	"github.com/caslfs/flatfs/vectors"
)

func shards(t *testing.T) (cases []vectors.Shard) {
	add := func(profile vectors.Profile, section, source, shard, name, path string) *vectors.Shard {
		id := strings.ToLower(fmt.Sprintf("%s-%s-of-%d", profile, slug(shard), len(name)))
		shardDir, _, _ := strings.Cut(path, "/")
		cases = append(cases, vectors.Shard{
			Case: vectors.Case{ID: id, Section: section, Source: source}, Profile: profile, Shard: shard, Name: name, Folder: shardDir,
		})
		return &cases[len(cases)-1]
	}
	// Kubo has no keys this short.
	for _, rule := range []string{"next-to-last", "suffix", "prefix"} {
		for _, length := range []string{"/1", "/2", "/4"} {
			for _, key := range []string{"A", "AB", "ABC", "ABCDE", "0+-_=9Z"} {
				add(vectors.FlatFS, "FLATFS.md#shard-functions", librarySource(), rule+length, key, libraryPath(t, rule+length, datastore.NewKey(key)))
			}
		}
	}
	for _, shard := range []string{"next-to-last/1", "next-to-last/2", "next-to-last/3"} {
		for _, name := range []string{"", "a", "ab", "abc", "abcdef"} {
			add(vectors.CASL, "CASL.md#sharding", fromSpec, shard, name, place(caslLayout(shard, ""), name))
		}
	}
	add(vectors.CASL, "CASL.md#sharding", fromSpec, "next-to-last/0", "abcdef", "").Error = vectors.InvalidShard
	add(vectors.CASL, "CASL.md#sharding", fromSpec, "next-to-last/-1", "abcdef", "").Error = vectors.InvalidShard
	return cases
}

func shardings(t *testing.T) (cases []vectors.Sharding) {
	const standard = shardPrefix + "next-to-last/2"
	observe := func(id, text string) vectors.Sharding {
		c := vectors.Sharding{Case: vectors.Case{ID: id, Section: "FLATFS.md#the-sharding-file", Source: librarySource()}, Text: text}
		root := t.TempDir()
		check(os.WriteFile(filepath.Join(root, stock.SHARDING_FN), []byte(text), 0o666))
		if shard, err := stock.ReadShardFunc(root); err == nil {
			c.Shard = strings.TrimPrefix(shard.String(), shardPrefix)
		} else {
			c.Error = vectors.BadMarker
		}
		return c
	}
	for _, c := range []named{
		{"default", standard + "\n"},
		{"next-to-last-3", shardPrefix + "next-to-last/3\n"},
		{"prefix", shardPrefix + "prefix/5\n"},
		{"suffix", shardPrefix + "suffix/2\n"},
		{"length-255", shardPrefix + "prefix/255\n"},
		{"no-newline", standard},
		{"crlf", standard + "\r\n"},
		{"white-space", "\n \t" + standard + " \n\n"},
		{"leading-zero", shardPrefix + "next-to-last/02\n"},
		{"plus-sign", shardPrefix + "next-to-last/+2\n"},
		{"empty", ""},
		{"blank", "\n"},
		{"zero-bytes", strings.Repeat("\x00", 37)},
		{"no-prefix", "next-to-last/2\n"},
		{"no-leading-slash", standard[1:] + "\n"},
		{"version-2", "/repo/flatfs/shard/v2/next-to-last/2\n"},
		{"unknown-rule", shardPrefix + "last/2\n"},
		{"no-length", shardPrefix + "next-to-last\n"},
		{"empty-length", shardPrefix + "next-to-last/\n"},
		{"word-length", shardPrefix + "next-to-last/two\n"},
		{"fractional-length", shardPrefix + "next-to-last/2.0\n"},
		{"trailing-slash", standard + "/\n"},
		{"two-lines", standard + "\n" + standard + "\n"},
	} {
		cases = append(cases, observe(c.id, c.text))
	}
	// The spec lets a reader differ from Kubo on the rest.
	for _, c := range []named{{"byte-order-mark", "\ufeff" + standard + "\n"}, {"capitals", strings.ToUpper(standard) + "\n"}} {
		either := observe(c.id, c.text)
		either.Shard, either.Observed = "next-to-last/2", "error"
		cases = append(cases, either)
	}
	for _, length := range []string{"0", "256"} {
		either := observe("length-"+length, shardPrefix+"next-to-last/"+length+"\n")
		either.Error, either.Observed = vectors.BadMarker, "result"
		cases = append(cases, either)
	}
	return cases
}
