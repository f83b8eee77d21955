package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/s3test"
)

// s3Listing is ls in a fixed order.
func s3Listing(c cli) []string { return slices.Sorted(slices.Values(strings.Fields(c.ok("ls")))) }

func TestS3BlockCommands(t *testing.T) {
	server := s3test.Start(t)
	for _, layout := range []string{"casl", "flatfs"} {
		c := cli{t: t, store: server.URL()}
		c.exits(exitOK, "created a store", "init", "--layout", layout)
		large := strings.Repeat("large", 1<<20)
		small, big := c.put("small"), c.put(large)
		if c.ok("get", small) != "small" || c.ok("get", big) != large {
			t.Error("a block came back changed")
		}
		url := c.store + "/" + c.ok("path", "--layout", layout, small)
		if got := c.ok("path", small); got != url {
			t.Errorf("path is %s, want %s", got, url)
		}
		c.ok("has", small, big)
		c.ok("verify")

		server.Put(url, "wrong")
		if got := c.exits(exitNo, url, "get", small); got.stdout != "" {
			t.Errorf("a damaged block was printed: %q", got.stdout)
		}
		c.exits(exitNo, "", "verify")
		c.put("small")
		c.ok("verify")

		c.ok("rm", small)
		c.exits(exitNo, "", "has", small)
		if got := s3Listing(c); !slices.Equal(got, []string{big}) {
			t.Errorf("listed %q", got)
		}
	}
}

func TestS3ReadingCommandsOnlyRead(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	c := cli{t: t, store: server.URL()}
	block := c.put("block")
	var changes []string
	proxy.Inject(func(r *http.Request) s3test.Fault {
		if r.Method != http.MethodGet {
			changes = append(changes, r.Method+" "+r.URL.Path)
		}
		return nil
	})
	for _, args := range [][]string{
		{"get", block}, {"has", block}, {"path", block}, {"ls"}, {"stat"}, {"verify"},
		{"cat", block}, {"roots"}, {"gc", block}, {"export", "-o", filepath.Join(t.TempDir(), "car"), block},
		{"extract", "-o", filepath.Join(t.TempDir(), "out"), block},
	} {
		c.at(server.URL()).exits(exitFailure, "no store at s3://", args...)
		c.at("s3://no-such-bucket/blocks").exits(exitFailure, "the bucket does not exist", args...)
		c.ok(args...)
	}
	if proxy.Inject(nil); changes != nil {
		t.Errorf("made the requests %q", changes)
	}
	proxy.Inject(func(r *http.Request) s3test.Fault {
		if strings.HasSuffix(r.URL.Path, block) {
			return s3test.Refuse(http.StatusForbidden, "AccessDenied")
		}
		return nil
	})
	c.exits(exitFailure, "access denied", "has", block) // and not "no"
}

func TestS3WritersShareANewPrefix(t *testing.T) {
	c := cli{t: t, store: s3test.Start(t).URL()}
	outcomes := make([]outcome, 3)
	var group sync.WaitGroup
	for i := range outcomes { // each has a codec to record
		group.Go(func() {
			outcomes[i] = c.fed(fmt.Sprint(i)).run("put", "-", "--codec", []string{"json", "cbor", "git-raw"}[i])
		})
	}
	group.Wait()
	for i, got := range outcomes {
		if got.status != exitOK {
			t.Fatal(got)
		}
		raw := newCLI(t).put(fmt.Sprint(i))
		if c.ok("get", raw) != fmt.Sprint(i) {
			t.Errorf("block %d came back changed", i)
		}
	}
}

func TestS3StoresSurviveRclone(t *testing.T) {
	server := s3test.Start(t)
	for _, layout := range []string{"casl", "flatfs"} {
		local, bucket, back := newCLI(t), cli{t: t, store: server.URL()}, newCLI(t)
		local.ok("init", "--layout", layout)
		blocks := map[string]string{}
		for i, codec := range []string{"raw", "dag-pb", "dag-json", "git-raw"} {
			text := strings.Repeat("x", i*100) // the first is empty
			blocks[local.put(text, "--codec", codec)] = text
		}
		server.Rclone("copy", local.store, bucket.store)
		if !slices.Equal(s3Listing(bucket), s3Listing(local)) {
			t.Errorf("%s: the bucket lists %q", layout, s3Listing(bucket))
		}
		blocks[bucket.put("put in the bucket", "--codec", "json")] = "put in the bucket"
		server.Rclone("copy", bucket.store, back.store)
		for _, c := range []cli{bucket, back} {
			c.ok("verify")
			for _, block := range slices.Sorted(maps.Keys(blocks)) {
				if raw := newCLI(t).put(blocks[block]); c.ok("get", block) != blocks[block] || c.ok("get", raw) != blocks[block] {
					t.Errorf("%s: %s came back changed", c.store, block)
				}
			}
		}
		for _, path := range server.Objects(bucket.store) {
			if _, err := os.Stat(filepath.Join(back.store, path)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestS3FilesCARsAndGC(t *testing.T) {
	server := s3test.Start(t)
	text := strings.Repeat("0123456789", 300<<10) // several chunks
	dir := filepath.Dir(scratchFile(t, "file", text))
	for _, layout := range []string{"casl", "flatfs"} {
		first, second := cli{t: t, store: server.URL()}, cli{t: t, store: server.VersionedURL()}
		first.ok("init", "--layout", layout)
		second.ok("init", "--layout", layout)
		root := first.ok("add", dir)
		if got := first.ok("roots"); !strings.HasPrefix(got, root+"\t") || strings.Contains(got, "\n") {
			t.Errorf("the roots are %q, want %s", got, root)
		}
		car, out := filepath.Join(t.TempDir(), "car"), filepath.Join(t.TempDir(), "out")
		first.ok("export", "-o", car, root)
		second.ok("import", car)
		second.ok("extract", "-o", out, root)
		if extracted, err := os.ReadFile(filepath.Join(out, "file")); err != nil || string(extracted) != text {
			t.Errorf("the extracted file differs: %v", err)
		}

		garbage := first.put("garbage")
		second.put("garbage")
		first.ok("gc", root)
		first.exits(exitFailure, "versioning", "gc", "--delete", "--grace", "0", root)
		first.ok("has", garbage)
		second.ok("gc", "--delete", root)
		second.ok("has", garbage)
		server.Age(second.store)
		second.ok("gc", "--delete", "--grace", "0", root)
		if second.run("has", garbage).status != exitNo {
			t.Error("gc kept the garbage")
		}
		if second.ok("cat", root+"/file") != text {
			t.Error("the live file differs after gc")
		}
	}
}
