package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"

	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestOutputSurvivesAPowerCutOnceTheCommandHasReturned(t *testing.T) {
	c, source := newCLI(t), storetest.Tree{T: t, Dir: t.TempDir()}
	for i := range 40 {
		source.Write(fmt.Sprintf("%d/%d", i%3, i), strconv.Itoa(i))
	}
	root, block := c.ok("add", source.Dir), c.put("hello")
	car := c.run("export", "-o", "-", root).stdout
	for _, fileSystem := range powercut.FileSystems {
		volume := powercut.New(t, fileSystem, 320<<20)
		// With the journal committed, a name outlives its data. Without, it is the name that is lost.
		for name, cut := range map[string]func(){"committed": volume.Cut, "not committed": func() { volume.PowerOff(); volume.Remount() }} {
			for i, test := range []struct {
				args []string
				want string
			}{
				{[]string{"export", root}, car},
				{[]string{"get", block}, "hello"},
				{[]string{"cat", root + "/1/7"}, "7"},
				{[]string{"extract", root + "/1/7"}, "7"},
			} {
				path := filepath.Join(volume.Dir, name+strconv.Itoa(i))
				c.ok(append(test.args, "-o", path)...)
				cut()
				if got, err := os.ReadFile(path); string(got) != test.want {
					t.Errorf("%s, %s: %s left %.20q, %v", fileSystem, name, test.args[0], got, err)
				}
			}
			out := storetest.Tree{T: t, Dir: filepath.Join(volume.Dir, name, "new", "out")}
			c.ok("extract", "-o", out.Dir, root)
			if cut(); !maps.Equal(filesBelow(out.Dir), source.Files()) {
				t.Errorf("%s, %s: the tree has %q", fileSystem, name, filesBelow(out.Dir))
			}
		}
	}
}

// filesBelow is empty if the directory is missing.
func filesBelow(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
		}
		return nil
	})
	return files
}

// killWhileWriting runs the command until it has written so many bytes.
func (c cli) killWhileWriting(bytes int64, args ...string) {
	c.t.Helper()
	command := c.process(args...)
	storetest.Must(c.t, command.Start())
	for written, start := int64(0), time.Now(); written < bytes && time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", command.Process.Pid))
		if err != nil {
			c.t.Skipf("needs the kernel's count of written bytes: %v", err)
		}
		_, err = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", new(int64), &written)
		storetest.Must(c.t, err)
	}
	storetest.Must(c.t, command.Process.Kill())
	if _ = command.Wait(); !command.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
		c.t.Fatalf("casl %q ended before it was killed", args)
	}
}

// putRepeated stores a file that is one part, so many times over.
func (c cli) putRepeated(part string, size uint64, times int) string {
	file, node := unixfs.NewFSNode(unixfs.TFile), new(merkledag.ProtoNode)
	for range times {
		file.AddBlockSize(size)
		storetest.Must(c.t, node.AddRawLink("", &ipld.Link{Cid: cid.MustParse(part)}))
	}
	data, err := file.GetBytes()
	storetest.Must(c.t, err)
	node.SetData(data)
	return c.put(string(node.RawData()), "--codec", "dag-pb")
}

func TestAKilledCommandLeavesNoShortFile(t *testing.T) {
	c, volume := newCLI(t), powercut.New(t, "ext4", 128<<20)
	// The last file has many short chunks, so that it takes a while.
	chunk := strings.Repeat("z", 64)
	leaf := c.put(chunk)
	want, entries := map[string]string{"z": strings.Repeat(chunk, 256*256)}, map[string]string{}
	entries["z"] = c.putRepeated(c.putRepeated(leaf, 64, 256), 64*256, 256)
	digit := c.put("1")
	for i := range 2500 { // more than share one flush
		want[strconv.Itoa(i)], entries[strconv.Itoa(i)] = "1", digit
	}
	dir := unixfs.EmptyDirNode()
	for name, entry := range entries {
		storetest.Must(t, dir.AddRawLink(name, &ipld.Link{Cid: cid.MustParse(entry)}))
	}
	root := c.put(string(dir.RawData()), "--codec", "dag-pb")
	out := filepath.Join(volume.Dir, "out")
	check := func(when string) {
		got := filesBelow(out)
		for name, content := range got {
			if whole, ok := want[name]; content != whole || !ok {
				t.Fatalf("after %s, %s has %d of %d bytes", when, name, len(content), len(whole))
			}
		}
		if len(got) == 0 {
			t.Errorf("after %s, no file is there", when)
		}
	}
	c.killWhileWriting(64<<10, "extract", "-o", out, root)
	check("a kill of extract")
	c.killWhileWriting(64<<10, "cat", "-o", filepath.Join(out, "z"), root+"/z")
	check("a kill of cat")
	volume.Cut()
	check("a power cut")
	if c.ok("extract", "--force", "-o", out, root); !maps.Equal(filesBelow(out), want) {
		t.Error("a second run has not completed the tree")
	}
}
