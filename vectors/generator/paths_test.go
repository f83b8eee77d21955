package generator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/vectors"
)

var multibases = strings.Fields(`base2 base16 base16upper base32 base32upper base32pad base32padupper
	base32hex base32hexupper base32hexpad base32hexpadupper base36 base36upper base58btc base58flickr
	base64 base64pad base64url base64urlpad`)

// pathMaker gives each block its own bytes, so that its file can be told by content.
type pathMaker struct {
	kubo
	t     *testing.T
	cases []vectors.Path
}

func paths(t *testing.T) []vectors.Path {
	m := pathMaker{kubo: newKubo(t, "next-to-last/2"), t: t}

	// Kubo cannot store the proposal's example, whose bytes are not known.
	m.unstorable("proposal-example", cid.MustParse("bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4"))
	m.stored("empty-block", rawSHA256, "")
	m.stored("hello", rawSHA256, "hello")
	for i := range 6 {
		m.fresh(fmt.Sprintf("dasl-raw-%d", i), rawSHA256)
		m.fresh(fmt.Sprintf("dasl-drisl-%d", i), withCodec("dag-cbor"))
	}

	m.respelled("v0-empty-folder", emptyDirCID)
	for i := range 4 {
		v1 := m.fresh(fmt.Sprintf("v0-%d-as-v1", i), withCodec("dag-pb"))
		m.respelled(fmt.Sprintf("v0-%d", i), m.Run("cid", "format", "-v", "0", "-b", "base58btc", v1))
	}

	// This CID has 37 bytes, so that every padded base has padding.
	sample := m.put(withCodec("dag-json"), "multibase")
	for _, base := range multibases {
		m.respelled("multibase-"+base, m.Run("cid", "format", "-b", base, sample))
	}

	for _, codec := range strings.Fields("cbor libp2p-key git-raw dag-jose dag-json json eth-block bitcoin-tx car fil-commitment-sealed") {
		m.fresh("codec-"+codec, withCodec(codec))
	}
	for _, codec := range []uint64{0, 0x7f, 0x80, 0x3fff, 0x4000, 0x300001, 1 << 32, 1<<63 - 1} {
		id := fmt.Sprintf("codec-%#x", codec)
		m.respelled(id, cid.NewCidV1(codec, cid.MustParse(m.put(rawSHA256, id)).Hash()).String())
	}

	for _, hash := range strings.Fields(`sha1 sha2-512 sha3-224 sha3-256 sha3-384 sha3-512 shake-256 keccak-256 keccak-512
		dbl-sha2-256 blake3 blake2b-160 blake2b-256 blake2b-384 blake2b-512 blake2s-256`) {
		m.fresh("hash-"+hash, recipe{"raw", hash, -1})
	}
	m.fresh("hash-blake3-drisl", recipe{"dag-cbor", "blake3", -1})
	for _, hash := range []string{"md5", "shake-128", "murmur3-x64-64"} {
		m.unstorable("hash-"+hash, recipe{"raw", hash, -1}.cid(hash))
	}
	m.unstorable("hash-private-use", cid.NewCidV1(cid.Raw, must(multihash.Encode([]byte("twenty bytes of hash"), 0x300001))))

	// Five lengths in a row leave each possible number of filler bits.
	for _, length := range []int{20, 21, 22, 23, 24, 31} {
		m.fresh(fmt.Sprintf("length-sha2-256-%d", length), recipe{"raw", "sha2-256", length})
	}
	for _, length := range []int{33, 64, 127, 128} {
		m.fresh(fmt.Sprintf("length-blake3-%d", length), recipe{"raw", "blake3", length})
	}
	for _, length := range []int{1, 4, 19} {
		m.unstorable(fmt.Sprintf("length-sha2-256-%d", length), recipe{"raw", "sha2-256", length}.cid("short"))
	}
	for _, length := range []int{0, 1, 2, 3, 4, 5, 32, 128} {
		m.unstorable(fmt.Sprintf("identity-%d", length), identity(length))
	}

	var inputs []string
	for _, c := range m.cases {
		inputs = append(inputs, c.Input)
	}
	for i, name := range m.canonical(inputs...) {
		c := &m.cases[i]
		c.CASL.Name, c.CASL.Path = name, place(vectors.DefaultCASL(), name)
		c.CASL.Shard, _, _ = strings.Cut(c.CASL.Path, "/")
		prefix := cid.MustParse(name).Prefix()
		c.DASL = c.Input == name && (prefix.Codec == cid.Raw || prefix.Codec == cid.DagCBOR) &&
			prefix.MhType == multihash.SHA2_256 && prefix.MhLength == 32
	}
	return m.cases
}

func identity(length int) cid.Cid {
	return recipe{"raw", "identity", -1}.cid(strings.Repeat("0123456789", 20)[:length])
}

func (m *pathMaker) fresh(id string, r recipe) string { return m.stored(id, r, id) }

func (m *pathMaker) stored(id string, r recipe, data string) string {
	input := m.put(r, data)
	m.add(id, m.source, input, fileHolding(m.Blocks(), []byte(data)))
	return input
}

func (m *pathMaker) respelled(id, input string) { m.add(id, m.source, input, m.locate(input)) }

func (m *pathMaker) unstorable(id string, c cid.Cid) {
	m.add(id, librarySource(), c.String(), libraryPath(m.t, "next-to-last/2", keyOf(c)))
}

func (m *pathMaker) add(id, source, input, path string) {
	c := vectors.Path{Case: vectors.Case{ID: id, Section: "CASL.md#paths FLATFS.md#paths", Source: source}, Input: input}
	c.FlatFS.Path = path
	c.FlatFS.Shard, c.FlatFS.Key, _ = strings.Cut(strings.TrimSuffix(path, ".data"), "/")
	m.cases = append(m.cases, c)
}
