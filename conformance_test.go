package flatfs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/keytransform"
	"github.com/ipfs/go-datastore/mount"
	"github.com/ipfs/go-datastore/query"
	dstest "github.com/ipfs/go-datastore/test"
	stock "github.com/ipfs/go-ds-flatfs"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

var rerecord = flag.Bool("rerecord", false, "rewrite "+recordFile+" from the Kubo binary")

const recordFile = "testdata/kubo.json"

// record is what Kubo wrote to disk for kuboPuts.
type record struct {
	Version  string            `json:"version"`
	Sharding string            `json:"sharding"`
	Blocks   []recordedBlock   `json:"blocks"`
	Files    map[string][]byte `json:"files"`
}

type recordedBlock struct {
	CID  string `json:"cid"`
	Data []byte `json:"data"`
}

var kuboPuts = []struct{ data, flags string }{
	{"", ""},
	{"hello", ""},
	{"\x0a\x02v0", "--format=v0"},
	{"\x0a\x02v1", "--cid-codec=dag-pb"},
	{"\xa1\x61a\x01", "--cid-codec=dag-cbor"},
	{`{"a":1}`, "--cid-codec=dag-json"},
	{"blake3", "--mhtype=blake3"},
	{"long blake3", "--mhtype=blake3 --mhlen=64"},
	{"sha2-512", "--mhtype=sha2-512"},
	{"sha3-256", "--mhtype=sha3-256"},
	{`"blake2b"`, "--mhtype=blake2b-256 --cid-codec=dag-json"},
	{"truncated", "--mhlen=20"},
}

func (rec record) blocks() (blocks []block) {
	for _, b := range rec.Blocks {
		blocks = append(blocks, block{cid.MustParse(b.CID), b.Data})
	}
	return blocks
}

func readRecord() (rec record) {
	if err := json.Unmarshal(must(os.ReadFile(recordFile)), &rec); err != nil {
		panic(err)
	}
	return rec
}

// To record again: go test -run TestRecordIsWhatKuboWrites . -rerecord
func TestRecordIsWhatKuboWrites(t *testing.T) {
	repo := kubotest.Init(t, kubotest.Stock(t))
	before := blockFiles(repo.Blocks())
	rec := record{Version: repo.Run("version", "--number"), Files: map[string][]byte{}}
	for _, put := range kuboPuts {
		printed := repo.Pipe([]byte(put.data), strings.Fields("block put "+put.flags)...)
		rec.Blocks = append(rec.Blocks, recordedBlock{strings.TrimSpace(string(printed)), []byte(put.data)})
	}
	rec.Sharding = string(must(os.ReadFile(filepath.Join(repo.Blocks(), "SHARDING"))))
	for name, content := range blockFiles(repo.Blocks()) {
		if _, old := before[name]; !old || content == "" {
			rec.Files[name] = []byte(content)
		}
	}
	text := append(must(json.MarshalIndent(rec, "", "  ")), '\n')
	if *rerecord {
		equal(t, "recording", os.WriteFile(recordFile, text, 0o644), nil)
	}
	equal(t, recordFile, string(text), string(bytes.ReplaceAll(must(os.ReadFile(recordFile)), []byte("\r"), nil)))
}

func TestOurTreeIsKubos(t *testing.T) {
	inFormat(t, flatfs.FlatFS, func(r rig) {
		rec, want := readRecord(), map[string]string{}
		equal(r, "recorded files", len(rec.Files), len(kuboPuts))
		for name, content := range rec.Files {
			want[name] = string(content)
		}
		for name, write := range writers {
			r.sub(name, func(r rig) {
				s := r.open()
				for _, b := range rec.blocks() {
					r.ok(write(s, b))
				}
				r.ok(s.Close())
				sameFiles(r, blockFiles(r.dir), want)
				equal(r, "SHARDING", string(must(os.ReadFile(r.path("SHARDING")))), rec.Sharding)
				for _, entry := range must(os.ReadDir(r.dir)) {
					known := len(entry.Name()) == 2 || slices.Contains([]string{"SHARDING", "_README", "diskUsage.cache", ".temp", ".caslfs"}, entry.Name())
					equal(r, "stock knows or skips "+entry.Name(), known, true)
				}
				sameSet(r, ".temp", must(filepath.Glob(r.path(".temp/*"))))
			})
		}
	})
}

func TestWeReadKubosTree(t *testing.T) {
	inFormat(t, flatfs.FlatFS, func(r rig) {
		rec := readRecord()
		r.write("SHARDING", []byte(rec.Sharding))
		for name, content := range rec.Files {
			r.write(name, content)
		}
		s := must(r.try(flatfs.Options{}))
		r.holds(s, rec.blocks()...)
		r.lists(s, rec.blocks()...)
	})
}

func TestKuboReadsAndVerifiesOurTree(t *testing.T) {
	binary := kubotest.Stock(t)
	inFormat(t, flatfs.FlatFS, func(r rig) {
		repo := kubotest.Init(r, binary)
		kubos := must(flatfs.OpenStore(ctx, repo.Blocks(), flatfs.Options{}))
		blocks := readRecord().blocks()
		s := r.open()
		r.put(s, blocks...)
		for _, c := range must(collect(kubos.All(ctx))) { // what the repo needs to start
			r.put(s, block{c, must(kubos.Get(ctx, c))})
		}
		r.ok(errors.Join(s.Close(), kubos.Close(), os.RemoveAll(repo.Blocks()), os.CopyFS(repo.Blocks(), os.DirFS(r.dir))))
		for _, b := range blocks {
			equal(r, b.cid.String(), string(repo.Pipe(nil, "block", "get", b.cid.String())), string(b.data))
		}
		equal(r, "verified", strings.Contains(repo.Run("repo", "verify"), "validated"), true)
	})
}

func TestGoDatastoreSuite(t *testing.T) {
	everywhere(t, func(r rig) {
		var d datastore.Batching = r.openWith(flatfs.Options{SkipVerify: r.isCASL()}).Datastore()
		if r.isCASL() { // which holds only multihashes, so each key goes inside one
			d = keytransform.Wrap(d, &keytransform.Pair{
				Convert: func(key datastore.Key) datastore.Key {
					if key.String() == "/" {
						return key
					}
					return hashed(key.Bytes(), multihash.IDENTITY, -1).key()
				},
				Invert: func(key datastore.Key) datastore.Key {
					return datastore.NewKey(string(must(multihash.Decode(must(flatfs.KeyCID(key)).Hash())).Digest))
				},
			})
		}
		for _, test := range dstest.BatchSubtests[:2] { // under the mount, their keys would go to the map
			test(r.T, d)
		}
		for _, key := range listedKeys(d) {
			r.ok(d.Delete(ctx, datastore.NewKey(key)))
		}
		// The suite has nested keys too, which go to the map.
		dstest.SubtestAll(r.T, mount.New([]mount.Mount{
			{Prefix: datastore.NewKey("/capital"), Datastore: d},
			{Prefix: datastore.NewKey("/"), Datastore: datastore.NewMapDatastore()},
		}))
	})
}

// The suite's 1,151 query combinations each fill and empty the store, so they run only on request.
func init() {
	if os.Getenv("CASLFS_TEST_LONG") == "" {
		dstest.ElemCount = 20
		dstest.BasicSubtests = slices.DeleteFunc(dstest.BasicSubtests, func(test func(*testing.T, datastore.Datastore)) bool {
			return reflect.ValueOf(test).Pointer() == reflect.ValueOf(dstest.SubtestCombinations).Pointer()
		})
	}
}

func TestBehavesLikeGoDSFlatFS(t *testing.T) {
	everywhere(t, func(r rig) {
		random, blocks, dir := rand.New(rand.NewPCG(1, 2)), newBlocks(12, 20), r.TempDir()
		blocks[0] = blockOf(nil)
		theirs := must(stock.CreateOrOpen(dir, stock.IPFS_DEF_SHARD, false))
		defer theirs.Close()
		ours := r.open().Datastore()
		for step := range 600 {
			kind, order, puts := random.IntN(8), random.Perm(len(blocks)), random.Uint64()
			b := blocks[order[0]]
			apply := func(d datastore.Batching) string {
				switch kind {
				case 0:
					return fmt.Sprint(d.Put(ctx, b.key(), b.data))
				case 1:
					return fmt.Sprint(d.Delete(ctx, b.key()))
				case 2:
					return fmt.Sprint(d.Get(ctx, b.key()))
				case 3:
					return fmt.Sprint(d.Has(ctx, b.key()))
				case 4:
					return fmt.Sprint(d.GetSize(ctx, b.key()))
				case 5:
					return fmt.Sprint(entries(d, query.Query{Orders: []query.Order{query.OrderByKey{}}, Offset: order[1] / 3, Limit: order[2]}))
				}
				batch := must(d.Batch(ctx))
				for _, i := range order[:3] {
					if puts>>i&1 == 1 {
						r.ok(batch.Put(ctx, blocks[i].key(), blocks[i].data))
					} else {
						r.ok(batch.Delete(ctx, blocks[i].key()))
					}
				}
				return fmt.Sprint(batch.Commit(ctx))
			}
			equal(r, fmt.Sprint("step ", step, ", kind ", kind), apply(ours), apply(theirs))
			if step%200 == 199 {
				r.ok(ours.Close())
				ours = r.open().Datastore()
			}
		}
		r.ok(ours.Close())
		if r.isCASL() {
			r.changesNothing(func() { fails(r, errorOf(stock.CreateOrOpen(r.dir, stock.IPFS_DEF_SHARD, false)), nil) })
			return
		}
		sameFiles(r, blockFiles(r.dir), blockFiles(dir))
		taken := must(stock.Open(r.dir, false))
		defer taken.Close()
		sameSet(r, "keys", listedKeys(taken), listedKeys(theirs)...)
	})
}
