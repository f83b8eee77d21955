package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

const (
	smallStore = "100,000"
	largeStore = "1,000,000"
	peakMemory = "MiB"
	// The large store's time, scaled to the small one's count.
	largeScaled = "1,000,000 / 10"
)

var scaleSides = []string{smallStore, largeStore, peakMemory}

// watch runs a command and polls its peak memory. The figure in rusage would
// include ours, which a child inherits.
func watch(b *testing.B, command *exec.Cmd) (milliseconds, mib float64) {
	var stderr strings.Builder
	command.Stderr = &stderr
	start := time.Now()
	must(b, command.Start())
	done := make(chan error)
	go func() { done <- command.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
		var peak float64
		_, _ = fmt.Sscan(string(rest), &peak)
		mib = max(mib, peak/1024)
		select {
		case err := <-done:
			if err != nil {
				b.Fatalf("%s: %v\n%s", command, err, &stderr)
			}
			return time.Since(start).Seconds() * 1000, mib
		case <-time.After(time.Millisecond + time.Since(start)/100):
		}
	}
}

func BenchmarkScale(b *testing.B) {
	casl := caslBinary(b)
	var rows []*row
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			v, at := newVolume(b, "ext4", 96), 0
			record := func(name string, grows bool, milliseconds, mib float64) {
				if at++; len(rows) < at {
					rows = append(rows, &row{Table: scaleTable, Name: name, FileSystem: v.fileSystem, Samples: map[string][]float64{}})
				}
				r := rows[at-1]
				if count < 1_000_000 {
					r.add(smallStore, milliseconds)
					return
				}
				if r.add(largeStore, milliseconds); mib > 0 {
					r.add(peakMemory, mib)
				}
				if grows && len(r.Samples[smallStore]) > 0 {
					r.add(largeScaled, milliseconds/10)
					r.Goals = []goal{{smallStore, largeScaled, 0}}
				}
			}
			scaleJobs(b, v, casl, count, record)
		})
	}
	for _, r := range rows {
		r.report(b)
	}
}

func scaleJobs(b *testing.B, v volume, casl string, count int, record func(name string, grows bool, milliseconds, mib float64)) {
	dir, car := filepath.Join(v.Dir, "store"), filepath.Join(v.Dir, "all.car")
	command := func(args ...string) *exec.Cmd {
		return exec.Command(casl, append([]string{"--store", dir}, args...)...)
	}
	cold := func(command *exec.Cmd) (milliseconds, mib float64) {
		v.quiesce(b)
		v.Remount() // or only the small store would stay in the page cache
		return watch(b, command)
	}
	pipe := func(name string, stdin io.Reader, stdout io.Writer, args ...string) {
		c := command(args...)
		c.Stdin, c.Stdout = stdin, stdout
		milliseconds, mib := cold(c)
		record(name, true, milliseconds, mib)
	}
	run := func(name string, args ...string) { pipe(name, nil, nil, args...) }
	printed := func(name string, stdin io.Reader, args ...string) string {
		var stdout strings.Builder
		pipe(name, stdin, &stdout, args...)
		return strings.TrimSpace(stdout.String())
	}
	open := func(name string) (s *flatfs.Store) {
		record(name, false, timed(func() {
			var err error
			s, err = flatfs.OpenStore(ctx, dir, flatfs.Options{})
			must(b, err)
		}).Seconds()*1000, 0)
		return s
	}

	s, err := flatfs.OpenStore(ctx, dir, flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.FlatFS}})
	must(b, err)
	var root cid.Cid
	record("Put 200 B blocks, then Sync", true, timed(func() { root = putTree(b, s, count) }).Seconds()*1000, 0)
	for _, block := range newBlocks(100, 200) { // for the cut to catch
		must(b, s.PutBlock(ctx, block.cid, block.data))
	}
	v.CommitJournal()
	v.PowerOff()
	_ = s.Close()
	v.Remount()
	s = open("Open after a power cut, cold")
	must(b, s.Scrub(ctx))
	must(b, s.Close())
	must(b, open("Open").Close())

	must(b, exec.Command(casl, "--version").Run()) // to page it in
	milliseconds, mib := watch(b, command("has", root.String()))
	record("`casl has`, with start-up", false, milliseconds, mib)
	cids := printed("`casl ls`", nil, "ls")
	pipe("`casl has` of all", strings.NewReader(cids), nil, "has")
	pipe("`casl path` of all", strings.NewReader(cids), nil, "path")
	run("`casl stat`", "stat")
	run("`casl verify`", "verify")
	run("`casl repair`", "repair")
	run("`casl convert`, in place", "convert", "--to", "casl")
	run("`casl roots`", "roots")
	run("`casl export`", "export", "-o", car, root.String())
	run("`casl gc`, all live", "gc", root.String())
	must(b, command("put", "-").Run())
	run("`casl gc --delete`, none live", "gc", "--delete", "--grace", "0s", emptyBlock)
	dir = filepath.Join(v.Dir, "imported")
	run("`casl import`", "import", car)
	pipe("`casl rm` of all", strings.NewReader(cids), nil, "rm")

	file := printed("`casl add` of one file", io.LimitReader(rand.Reader, 200*int64(count)), "add", "--chunker", "size-200", "-")
	run("`casl cat` of it", "cat", file)
	tree := filepath.Join(v.Dir, "tree")
	names := writeFiles(b, tree, count)
	dir = filepath.Join(v.Dir, "added")
	folder := printed("`casl add` of a file for each block", nil, "add", tree)
	run("`casl extract` of them", "extract", "-o", filepath.Join(v.Dir, "extracted"), folder)
	put := exec.Command("xargs", "-0", casl, "--store", filepath.Join(v.Dir, "put"), "put")
	put.Stdin = strings.NewReader(strings.Join(names, "\x00"))
	milliseconds, _ = cold(put)
	record("`xargs casl put` of them", true, milliseconds, 0)
}

// writeFiles makes count different files, in folders of 1,000.
func writeFiles(b *testing.B, root string, count int) (names []string) {
	for n := range count / 1000 {
		folder := filepath.Join(root, strconv.Itoa(n))
		must(b, os.MkdirAll(folder, 0o700))
		for i, block := range newBlocks(1000, 200) {
			names = append(names, filepath.Join(folder, strconv.Itoa(i)))
			must(b, os.WriteFile(names[len(names)-1], block.data, 0o600))
		}
	}
	return names
}

// putTree stores a two-level dag-json tree of about count blocks.
func putTree(b *testing.B, s *flatfs.Store, count int) cid.Cid {
	parentOf := func(children []cid.Cid) cid.Cid {
		list, err := json.Marshal(children) // a CID marshals as a dag-json link
		must(b, err)
		c, err := s.Put(ctx, list, flatfs.WithCodec(cid.DagJSON))
		must(b, err)
		return c
	}
	var parents []cid.Cid
	for range count / 1000 {
		var leaves []cid.Cid
		for _, block := range newBlocks(1000, 200) {
			must(b, s.PutBlock(ctx, block.cid, block.data))
			leaves = append(leaves, block.cid)
		}
		parents = append(parents, parentOf(leaves))
	}
	root := parentOf(parents)
	must(b, s.Sync(ctx))
	return root
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func BenchmarkBlob(b *testing.B) {
	casl, v := caslBinary(b), newVolume(b, "ext4", 8)
	var printed strings.Builder
	put := exec.Command(casl, "--store", v.Dir, "put", "-")
	put.Stdin, put.Stdout = io.LimitReader(zeros{}, 4<<30), &printed
	measure := func(name string, command *exec.Cmd) {
		r := &row{Table: scaleTable, Name: name, FileSystem: v.fileSystem, Samples: map[string][]float64{}}
		milliseconds, mib := watch(b, command)
		r.add(largeStore, milliseconds)
		r.add(peakMemory, mib)
		r.report(b)
	}
	measure("`casl put` of one 4 GiB blob", put)
	measure("`casl get` of it", exec.Command(casl, "--store", v.Dir, "get", strings.TrimSpace(printed.String())))
}
