package generator

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ipfs/boxo/datastore/dshelp"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"
	"github.com/multiformats/go-multicodec"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/vectors"
)

const (
	shardPrefix = "/repo/flatfs/shard/v1/"
	// Kubo puts this block, an empty UnixFS directory, in every repo.
	emptyDirCID  = "QmUNLLsPACCz1vLxQVkXqqLX5R1X345qqfHbsf67hvA3Nn"
	emptyDirData = "\x0a\x02\x08\x01"
)

// kubo is a scratch repo of the real thing.
type kubo struct {
	kubotest.Repo
	source string
}

func newKubo(t *testing.T, shard string) kubo {
	repo := kubotest.Init(t, kubotest.Stock(t))
	if standard := vectors.DefaultFlatFS().Shard; shard != standard {
		for _, name := range []string{"config", "datastore_spec"} {
			path := filepath.Join(repo.Path, name)
			check(os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte(standard), []byte(shard)), 0o600))
		}
		check(os.RemoveAll(repo.Blocks()))
	}
	return kubo{repo, "kubo v" + repo.Run("version", "--number")}
}

// recipe is how a block's CID is made. A length of -1 is the function's own.
type recipe struct {
	codec, hash string
	length      int
}

var rawSHA256 = recipe{"raw", "sha2-256", -1}

func withCodec(codec string) recipe { return recipe{codec, "sha2-256", -1} }

func (k kubo) put(r recipe, data string) string {
	return strings.TrimSpace(string(k.Pipe([]byte(data), "block", "put", "--cid-codec", r.codec, "--mhtype", r.hash, "--mhlen", strconv.Itoa(r.length))))
}

// cid is for the blocks that Kubo does not store.
func (r recipe) cid(data string) cid.Cid {
	var codec, hash multicodec.Code
	check(errors.Join(codec.Set(r.codec), hash.Set(r.hash)))
	return cid.NewCidV1(uint64(codec), must(multihash.Sum([]byte(data), uint64(hash), r.length)))
}

func (k kubo) canonical(inputs ...string) []string {
	return strings.Fields(k.Run(append([]string{"cid", "format", "-v", "1", "-b", "base32", "--"}, inputs...)...))
}

// locate has Kubo read a block, and finds the file that it must have read.
func (k kubo) locate(input string) string {
	if strings.Contains(input, "/") { // base64, which `block get` would take for a path
		input = k.canonical(input)[0]
	}
	return fileHolding(k.Blocks(), k.Pipe(nil, "block", "get", "--", input))
}

func fileHolding(root string, data []byte) string {
	var found []string
	for path, content := range snapshot(root) {
		if bytes.Equal(content, data) {
			found = append(found, path)
		}
	}
	if len(found) != 1 {
		panic("want one file that holds " + strconv.Quote(string(data)))
	}
	return found[0]
}

// snapshot leaves out the files that hold another project's prose or depend on the machine.
func snapshot(root string) map[string][]byte {
	files := map[string][]byte{}
	check(fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != stock.README_FN && path != stock.DiskUsageFile {
			files[path], err = os.ReadFile(filepath.Join(root, path))
		}
		return err
	}))
	return files
}

var librarySource = sync.OnceValue(func() string {
	version := must(exec.Command("go", "list", "-m", "-f", "{{.Version}}", "github.com/ipfs/go-ds-flatfs").Output())
	return "go-ds-flatfs " + strings.TrimSpace(string(version))
})

// libraryPath has go-ds-flatfs store a key, and sees where. It is "" if the name is too long.
func libraryPath(t *testing.T, shard string, key datastore.Key) string {
	root, data := t.TempDir(), []byte("here")
	store := must(stock.CreateOrOpen(root, must(stock.ParseShardFunc(shardPrefix+shard)), false))
	err := store.Put(t.Context(), key, data)
	check(store.Close())
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return ""
	}
	check(err)
	return fileHolding(root, data)
}

func keyOf(c cid.Cid) datastore.Key { return dshelp.MultihashToDsKey(c.Hash()) }

// place applies go-ds-flatfs's shard function, which CASL borrows, to any name.
func place(layout vectors.Layout, name string) string {
	return must(stock.ParseShardFunc(shardPrefix+layout.Shard)).Func()(name) + "/" + name + layout.Extension
}

func flatFSLayout(shard string) vectors.Layout {
	return vectors.Layout{Format: "flatfs", Shard: shard, Extension: ".data"}
}

func caslLayout(shard, extension string) vectors.Layout {
	return vectors.Layout{Format: "casl", Shard: shard, Extension: extension}
}

func slug(text string) string { return strings.ReplaceAll(text, "/", "-") }
