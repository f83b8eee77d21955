package main

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestEveryCommandSaysHowToEndAnUnfinishedConversion(t *testing.T) {
	f := storetest.New(t, filepath.Join(t.TempDir(), "my store"), flatfs.Layout{Format: flatfs.FlatFS, Shard: flatfs.Prefix(5)}, 3)
	c, before := cli{t: t, store: f.Dir}, f.Files()
	f.Remove(flatfs.ShardingFile)
	f.Write(layout.ConvertingFile, `{"converting":1,"from":{"format":"flatfs","shard":"prefix/5","extension":".data"},`+
		`"to":{"format":"casl","shard":"suffix/2","extension":".x"}}`+"\n")
	for _, args := range [][]string{{"ls"}, {"verify"}, {"repair"}, {"convert", "--to", "flatfs"}} {
		got := c.exits(exitFailure, "unfinished", args...).stderr
		for _, flags := range []string{"--to casl --shard suffix/2 --ext .x", "--to flatfs --shard prefix/5"} {
			if strings.Count(got, "casl --store '"+f.Dir+"' convert "+flags+"\n") != 1 {
				t.Errorf("%v: no %s in %s", args, flags, got)
			}
		}
	}
	if got := c.ok("convert", "--undo"); got != "reversed; the store is flatfs prefix/5: 3 blocks" {
		t.Error(got)
	}
	after := f.Files()
	if delete(after, "diskUsage.cache"); !maps.Equal(before, after) {
		t.Errorf("got %v", after)
	}
	c.exits(exitFailure, "no conversion is unfinished", "convert", "--undo")
	missing := filepath.Join(t.TempDir(), "missing")
	c.exits(exitFailure, "no store at", "convert", "--undo", missing)
	if _, err := os.Stat(missing); err == nil {
		t.Error("--undo has made a directory")
	}
}

func TestUndoInABucket(t *testing.T) {
	server := s3test.Start(t)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	proxy, local := server.Proxy(), newCLI(t)
	for i := range 20 {
		local.put(`"`+storetest.Block(i)+`"`, "--codec", "dag-json")
	}
	bucket := local.at(server.URL())
	cutOff := func(c cli, args ...string) string {
		t.Helper()
		var writes atomic.Int64
		proxy.Inject(func(r *http.Request) (fault s3test.Fault) {
			if r.Method == http.MethodPut && writes.Add(1) > 8 {
				return s3test.Refuse(http.StatusForbidden, "AccessDenied")
			}
			return fault
		})
		defer proxy.Inject(nil)
		return c.exits(exitFailure, "to finish the conversion", append([]string{"convert"}, args...)...).stderr
	}
	if got := cutOff(local, "--to", "casl", bucket.store); !strings.Contains(got, "casl --store "+bucket.store+" convert --undo") {
		t.Error(got)
	}
	local.ok("convert", "--to", "casl", bucket.store, "--undo")
	bucket.ok("verify")

	local.ok("convert", "--to", "casl", bucket.store)
	before := server.Objects(bucket.store)
	cutOff(bucket, "--to", "flatfs")
	cutOff(bucket, "--to", "flatfs")
	cutOff(bucket, "--undo")
	bucket.ok("convert", "--to", "casl")
	if got := server.Objects(bucket.store); !slices.Equal(got, before) {
		t.Errorf("got %v, want %v", got, before)
	}

	server.Put(bucket.store+"/.codecs/1", "")
	server.Put(bucket.store+"/SHARDING", "/repo/flatfs/shard/v1/next-to-last/2\n")
	bucket.exits(exitNo, "needs repair", "verify")
	bucket.ok("repair")
	if bucket.ok("verify"); len(strings.Fields(bucket.ok("ls"))) != 20 {
		t.Error(bucket.ok("ls"))
	}
}
