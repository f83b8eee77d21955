package flatfs_test

import (
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"

	"github.com/caslfs/flatfs"
)

func FuzzKey(f *testing.F) {
	f.Add(exampleKey)
	f.Add("A+=")
	f.Fuzz(func(t *testing.T, text string) {
		key := datastore.NewKey(text)
		for _, format := range bothFormats {
			l := flatfs.Layout{Format: format}
			if path, err := l.KeyPath(key); err == nil {
				equal(t, "key", must(l.Key(path)), key)
				equal(t, "slashes", strings.Count(path, "/"), 1)
			}
		}
	})
}

func FuzzFileName(f *testing.F) {
	f.Add("3B/" + exampleKey + ".data")
	f.Add("nq/" + exampleCID)
	f.Fuzz(func(t *testing.T, path string) {
		for _, format := range bothFormats {
			l := flatfs.Layout{Format: format, Shard: flatfs.NextToLast(2)}
			if c, err := l.CID(path); err == nil {
				equal(t, "the block's one path", referencePath(l, c), path)
			}
		}
	})
}

func FuzzMarker(f *testing.F) {
	f.Add([]byte(flatfs.IPFS_DEF_SHARD_STR))
	f.Add([]byte(`{"casl":1,"shard":"prefix/3","extension":".data"}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, name := range []string{flatfs.ShardingFile, flatfs.CASLFile} {
			l, err := flatfs.ParseMarker(name, content)
			if err != nil {
				fails(t, err, flatfs.ErrBadMarker)
				continue
			}
			_, written, _ := l.Marker()
			equal(t, "round trip", must(flatfs.ParseMarker(name, written)).Equal(l), true)
		}
	})
}

func FuzzShardFunc(f *testing.F) {
	f.Add("next-to-last/2", "A")
	f.Add("prefix/5", "ABC")
	f.Fuzz(func(t *testing.T, rule, name string) {
		if shard, err := flatfs.ParseShard(rule); err == nil {
			equal(t, "folder", shard.Func()(name), must(stock.ParseShardFunc(shard.String())).Func()(name))
		}
	})
}

func FuzzPastedCID(f *testing.F) {
	for _, text := range pastedForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkFastPath(t, flatfs.Layout{Format: flatfs.FlatFS, Shard: flatfs.Prefix(9)}, text)
		if c, err := flatfs.ParseCID(text); err != nil {
			fails(t, err, flatfs.ErrInvalidCID)
		} else if c.ByteLen() < 1000 {
			equal(t, "round trip", must(flatfs.ParseCID(c.String())), c)
		}
	})
}
