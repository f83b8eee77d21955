package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/ipld/go-car/v2"
	"github.com/ipld/go-car/v2/storage"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestPutRefusesWeakHashes(t *testing.T) {
	c := newCLI(t)
	for _, hash := range []string{"md5", "SHA1", "murmur3-x64-64", "blake2b-8", "blake2b-160", "0xd5"} {
		c.fed("data").exits(exitFailure, "weak hash", "put", "--hash", hash, "-")
	}
	if _, err := os.Stat(c.store); err == nil {
		t.Error("a store was made")
	}
}

func carWithOneBlock(t *testing.T, c cid.Cid, content string) string {
	var out bytes.Buffer
	writer, err := storage.NewWritable(&out, []cid.Cid{c}, car.WriteAsCarV1(true))
	storetest.Must(t, err)
	storetest.Must(t, writer.Put(t.Context(), c.KeyString(), []byte(content)))
	return out.String()
}

func TestImportOfWeakHashes(t *testing.T) {
	c := newCLI(t)
	short, first, second := storetest.Collision()
	c.fed(carWithOneBlock(t, short, first)).exits(exitOK, "unverified", "import", "-")
	c.fed(carWithOneBlock(t, short, second)).exits(exitFailure, "different bytes have the same hash", "import", "-")
	c.prints(first, "get", short.String())
	if got := c.ok("verify"); !strings.Contains(got, "unverifiable") {
		t.Errorf("verify says %q", got)
	}

	git, err := cid.V1Builder{Codec: cid.GitRaw, MhType: multihash.SHA1}.Sum([]byte("blob 0\x00"))
	storetest.Must(t, err)
	if got := c.fed(carWithOneBlock(t, git, "blob 0\x00")).exits(exitOK, "", "import", "-"); strings.Contains(got.stderr, "unverified") {
		t.Error(got)
	}
	c.prints("blob 0\x00", "get", git.String())
}
