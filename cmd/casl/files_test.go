package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestFilesFromAddToGC(t *testing.T) {
	for name, place := range map[string]func(*testing.T) (store string, age func()){
		"folder": func(t *testing.T) (string, func()) { return newCLI(t).store, func() {} },
		"s3": func(t *testing.T) (string, func()) {
			server := s3test.Start(t)
			url := server.VersionedURL()
			return url, func() { server.Age(url) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			store, age := place(t)
			c, other, out := newCLI(t).at(store), newCLI(t), filepath.Join(t.TempDir(), "out")
			root := c.ok("add", "--chunker", "SIZE-4", filepath.Dir(scratchFile(t, "note", "some text")))
			if got := c.ok("cat", "/ipfs/"+root+"/note"); got != "some text" {
				t.Errorf("cat: %q", got)
			}
			c.exits(exitNo, "does not exist", "cat", root+"/other")
			c.exits(exitFailure, "is a folder", "cat", root)
			if got := c.ok("roots"); !strings.HasPrefix(got, root+"\tfolder\t") || strings.Contains(got, "\n") {
				t.Errorf("roots: %q", got)
			}
			c.ok("extract", "-o", out, root)
			c.exits(exitFailure, "--force", "extract", "-o", out, root)
			c.ok("extract", "-f", "-o", out, root)

			car := c.run("export", "-o", "-", root).stdout
			other.fed(car[:len(car)-1]).exits(exitFailure, "cut short in block 5, at byte", "import")
			other.exits(exitNo, "1 bytes are lost at byte 8", "extract", "-o", out+"2", root)
			other.exits(exitNo, "is not in the store", "export", "-o", out+".car", root)
			if got := c.fed(car).ok("import"); got != root {
				t.Errorf("import: %q", got)
			}

			garbage := c.put("garbage")
			age()
			c.exits(exitFailure, "no roots", "gc", "--delete")
			c.fed("\n").exits(exitFailure, "lists no roots", "export", "-o", "-", "-")
			c.exits(exitFailure, "--grace", "gc", "--grace", "-1h", root)
			c.ok("gc", "--delete", "--grace", "7d", root)
			if got := c.ok("gc", "--list", "--grace", "0", root); !strings.HasPrefix(got, garbage) {
				t.Errorf("gc --list: %q", got)
			}
			keep := scratchFile(t, "keep", "\ufeff# keep\r\n"+root+"\r\n")
			if got := jsonLines[dag.Collected](t, c.ok("gc", "--json", "--delete", "--grace", "0", "--roots", keep))[0]; got.Live.Blocks != 5 || got.Garbage.Blocks != 1 {
				t.Errorf("gc: %+v", got)
			}
			c.exits(exitNo, "", "has", garbage)
		})
	}
}

func TestGCRefusesABucketWithoutVersions(t *testing.T) {
	c := newCLI(t).at(s3test.Start(t).URL())
	c.exits(exitFailure, "versioning", "gc", "--delete", c.put("root"))
}

func TestGCRefusesAKuboRepoOnS3(t *testing.T) {
	c := newCLI(t).at(s3test.Start(t).VersionedURL())
	spec := scratchFile(t, "datastore_spec", fmt.Sprintf(`{"type":"mount","mounts":[{"mountpoint":"/blocks","type":"casl","path":%q}]}`, c.store))
	c.at(filepath.Dir(spec)).exits(exitFailure, "ipfs repo gc", "gc", "--delete", c.put("root"))
}

func TestGCLosesNoPutOfAnotherProcess(t *testing.T) {
	for _, layout := range []string{"casl", "flatfs"} {
		t.Run(layout, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			c, ctx := newCLI(t), t.Context()
			c.ok("init", "--layout", layout)
			root := c.put("root")
			store, err := flatfs.OpenStore(ctx, c.store, flatfs.Options{})
			check(err)
			defer store.Close()
			const count = 3000
			for i := range count {
				_, err := store.Put(ctx, fmt.Append(nil, i))
				check(err)
			}
			var paths []string
			contents := map[string][]byte{}
			for file, err := range store.Files(ctx) {
				check(err)
				path := storetest.OSPath(store.Backend(), file.Path)
				contents[path], err = os.ReadFile(path)
				check(err)
				check(os.Chtimes(path, time.Time{}, time.Now().Add(-48*time.Hour)))
				paths = append(paths, path)
			}

			// The first line of the list says that the sweep is under way, and until
			// the pipe is read on, it cannot finish.
			sweep := c.process("gc", "--delete", "--list", root)
			list, err := sweep.StdoutPipe()
			check(err)
			check(sweep.Start())
			_, err = list.Read(make([]byte, 1))
			check(err)
			swept := make(chan error)
			go func() {
				_, _ = io.Copy(io.Discard, list)
				swept <- sweep.Wait()
			}()
			for _, path := range slices.Backward(paths) { // so that the two must cross
				_, err := store.Put(ctx, contents[path])
				check(err)
			}
			check(<-swept)
			for _, path := range paths {
				if _, err := os.Stat(path); err != nil {
					t.Fatalf("a put was lost: %v", err)
				}
			}
		})
	}
}
