package main

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestMaintenanceInABucket(t *testing.T) {
	server := s3test.Start(t)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	proxy := server.Proxy()
	folder := storetest.New(t, t.TempDir(), flatFSLayout, 40)
	large := strings.Repeat("large", 200<<10)
	folder.Write(folder.PathOf(large), large)
	local := cli{t: t, store: folder.Dir}
	bucket, down := local.at(server.URL()), local.at(t.TempDir())
	listing := func(c cli) []string { return slices.Sorted(slices.Values(strings.Fields(c.ok("ls")))) }

	// Each conversion is cut off once, when the server begins to refuse the method.
	convert := func(from, to cli, method string, args ...string) {
		t.Helper()
		var requests atomic.Int64
		proxy.Inject(func(r *http.Request) (fault s3test.Fault) {
			if r.Method == method && strings.Contains(r.URL.Path, "/bafk") && requests.Add(1) > 15 {
				return s3test.Refuse(http.StatusForbidden, "AccessDenied")
			}
			return fault
		})
		args = append([]string{"convert", "--to"}, args...)
		from.exits(exitFailure, "", args...)
		proxy.Inject(nil)
		to.exits(exitFailure, "unfinished", "ls")
		if got := from.ok(args...); !strings.Contains(got, "41 blocks") {
			t.Fatal(got)
		}
		if to.ok("verify"); !slices.Equal(listing(to), listing(local)) {
			t.Fatalf("got %v", listing(to))
		}
	}
	convert(local, bucket, http.MethodPut, "casl", bucket.store)
	convert(bucket, down, http.MethodGet, "flatfs", down.store)
	convert(bucket, bucket, http.MethodGet, "flatfs")

	second := local.at(server.URL())
	folder.Write(folder.PathOf(large), strings.ToUpper(large))
	local.exits(exitNo, "is not uploaded", "convert", "--to", "flatfs", second.store)
	if got := server.Objects(second.store); len(got) != 41 || slices.Contains(got, folder.PathOf(large)) {
		t.Fatalf("want CONVERTING and the healthy blocks, got %v", got)
	}
	local.ok("repair", "--from", bucket.store)
	local.ok("convert", "--to", "flatfs", second.store)
	second.ok("verify")

	server.Put(bucket.store+"/"+folder.PathOf(large), "flipped")
	server.Put(bucket.store+"/"+folder.PathOf(storetest.Block(0)), "")
	server.Put(bucket.store+"/ZZ/"+path.Base(folder.PathOf("wandered")), "wandered")
	server.Put(bucket.store+"/SHARDING", "")
	if got := bucket.exits(exitNo, "", "verify").stdout; !strings.HasSuffix(got, "1 corrupt, 1 empty, 1 marker, 1 misplaced\n") {
		t.Fatal(got)
	}
	bucket.exits(exitNo, "no healthy copy", "repair")
	if got := bucket.ok("repair", "--from", local.store); !strings.HasSuffix(got, "2 restored") {
		t.Fatal(got)
	}
	if bucket.ok("verify"); !strings.Contains(bucket.ok("stat"), "blocks  42\n") {
		t.Error(bucket.ok("stat"))
	}
	if !slices.Contains(server.Objects(bucket.store), ".quarantine/"+path.Base(folder.PathOf(large))) {
		t.Error("the damaged bytes are gone")
	}
}

func TestConvertIntoABucketLeavesNoBadCopy(t *testing.T) {
	server := s3test.Start(t)
	folder := storetest.New(t, t.TempDir(), flatFSLayout, 3)
	local := cli{t: t, store: folder.Dir}
	bucket := local.at(server.URL())
	convert := []string{"convert", "--to", "flatfs", bucket.store}
	local.ok(convert...)

	const sameSize = "block ?"
	first, second := folder.PathOf(storetest.Block(0)), folder.PathOf(storetest.Block(1))
	server.Put(bucket.store+"/"+first, sameSize)
	folder.Write(second, sameSize)
	local.ok(convert...)
	bucket.ok("verify")

	server.Put(bucket.store+"/"+second, sameSize)
	local.exits(exitNo, "does not match its hash", convert...)
}

func TestConvertIntoABucketRenewsEachBlockOnce(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	folder := storetest.New(t, t.TempDir(), flatFSLayout, 3)
	local := cli{t: t, store: folder.Dir}
	url := server.URL()
	convert := []string{"convert", "--to", "flatfs", url}
	local.ok(convert...)

	uploads := func(status int, onRead s3test.Fault) int64 {
		var count atomic.Int64
		proxy.Inject(func(r *http.Request) (fault s3test.Fault) {
			switch {
			case r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".data"):
				count.Add(1)
			case strings.HasSuffix(r.URL.Path, "/CONVERTING"): // a bucket keeps whole seconds, and the uploads must look later
				fault = server.Backdate(url, time.Second)
			case r.Method == http.MethodGet:
				fault = onRead
			}
			return fault
		})
		local.exits(status, "", convert...)
		return count.Load()
	}
	folder.Write(folder.PathOf("new"), "damaged") // which leaves the conversion unfinished
	first := uploads(exitNo, server.Backdate(url, time.Minute))
	folder.Write(folder.PathOf("new"), "new")
	if resumed := uploads(exitOK, nil); first != 3 || resumed != 1 {
		t.Errorf("%d uploads and then %d, want 3 and then 1", first, resumed)
	}
}
