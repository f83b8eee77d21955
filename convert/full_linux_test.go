package convert

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// unmeasured is a disk that others fill after the check.
type unmeasured struct{ backend.Local }

func (unmeasured) Space(context.Context, string) (backend.Space, error) {
	return backend.Space{}, errors.ErrUnsupported
}

func withoutCheck(b backend.Backend) backend.Backend {
	return storetest.WithLocal(b, unmeasured{b.Traits().Local})
}

// fillStore gives each block a size, so that copies count.
func fillStore(t *testing.T, dir string, blocks, size int) storetest.Tree {
	f := storetest.New(t, dir, flatFS, 0)
	for i := range blocks {
		content := numbered(i) + strings.Repeat(".", size)
		f.Write(f.PathOf(content), content)
	}
	return f
}

func TestAConversionThatWouldNotFitIsNotBegun(t *testing.T) {
	volume := powercut.New(t, "ext4", 16<<20)
	f := storetest.New(t, filepath.Join(volume.Dir, "store"), flatFS, 300)
	before := contents(f)
	for lacking, leave := range map[string]func(){
		"is free": func() { volume.FillSpace(600 << 10) },
		"inodes":  func() { volume.FillInodes(100) },
	} {
		leave()
		for _, dir := range []string{f.Dir, f.Dir + "-copy"} {
			if _, err := run(f, dir, Options{To: deeper}, nil); !errors.Is(err, ErrNoSpace) || !strings.Contains(err.Error(), lacking) {
				t.Fatalf("got %v", err)
			}
		}
		wantContents(f, before)
		volume.Empty()
	}
}

// Whatever the check lets begin must fit, and it must let begin what fits with some room to spare.
func TestTheEstimateIsEnoughAndNotFarMore(t *testing.T) {
	volume := powercut.New(t, "ext4", 32<<20)
	for to, needed := range map[*flatfs.Layout]int64{&deeper: 1400 * 4096, {Format: flatfs.CASL, Shard: flatfs.Suffix(1)}: 150 << 10} {
		f := storetest.New(t, filepath.Join(volume.Dir, string(to.Format)), flatFS, 1500)
		for free, err := int64(64<<10), ErrNoSpace; err != nil; free += 64<<10 + free/4 {
			if free > needed*3/2+512<<10 {
				t.Fatalf("%s: %v", to, err)
			}
			volume.FillSpace(free)
			if _, err = run(f, f.Dir, Options{To: *to}, nil); err != nil && !errors.Is(err, ErrNoSpace) {
				t.Fatal(err)
			}
			volume.Empty()
		}
		must(t, os.RemoveAll(f.Dir))
	}
}

func TestCopiesAreCounted(t *testing.T) {
	volume := powercut.New(t, "ext4", 8<<20)
	elsewhere := fillStore(t, t.TempDir(), 20, 512<<10)
	linkedShards := storetest.New(t, filepath.Join(volume.Dir, "shards"), flatFS, 0)
	linkedFiles := storetest.New(t, filepath.Join(volume.Dir, "files"), flatFS, 0)
	for name := range contents(elsewhere) {
		if dir := path.Dir(name); dir != "." {
			_ = os.Symlink(elsewhere.Abs(dir), linkedShards.Abs(dir)) // two blocks may share a shard
			must(t, os.MkdirAll(linkedFiles.Abs(dir), 0o755))
			must(t, os.Symlink(elsewhere.Abs(name), linkedFiles.Abs(name)))
		}
	}
	for dir, source := range map[string]storetest.Tree{
		filepath.Join(volume.Dir, "copy"): elsewhere, linkedShards.Dir: linkedShards, linkedFiles.Dir: linkedFiles,
	} {
		if _, err := run(source, dir, Options{To: casl}, nil); !errors.Is(err, ErrNoSpace) {
			t.Errorf("%s: got %v", dir, err)
		}
	}

	before := contents(elsewhere)
	if _, err := run(linkedShards, linkedShards.Dir, Options{To: casl}, withoutCheck); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	volume.FillSpace(0)
	convert(linkedShards, linkedShards.Dir, Options{To: flatFS})
	wantContents(elsewhere, before)
}

func TestUndoOnACompletelyFullDisk(t *testing.T) {
	volume := powercut.New(t, "ext4", 4<<20)
	eachDirection(t, func(t *testing.T, build origin, to flatfs.Layout) {
		// At the start, in the middle, and with every block moved.
		for _, n := range []int{1, 3, 5, 100} {
			f, roots := build(t, filepath.Join(volume.Dir, "store"))
			before, opts := contents(f), optionsFor(to, roots)
			opts.Commit = func() error { return errCut }
			if _, err := run(f, f.Dir, opts, cutAt(n, false, nil)); !errors.Is(err, errCut) {
				t.Fatal(err)
			}
			for m := 1; isUnfinished(f); m += 3 {
				volume.FillInodes(0)
				volume.FillSpace(0)
				if _, err := undo(f, Options{}, cutAt(m, false, nil)); err != nil && !errors.Is(err, errCut) {
					t.Fatalf("steps %d and %d: %v", n, m, err)
				}
			}
			got := contents(f)
			for name, content := range before {
				if got[name] != content {
					t.Fatalf("step %d: %s is missing from %.20q", n, name, got)
				}
			}
			volume.Empty()
			must(t, os.RemoveAll(f.Dir))
		}
	})
}

func TestAConversionThatRunsOutOfSpaceCanBeReversed(t *testing.T) {
	const blocks = 400
	for fileSystem, size := range map[string]int64{"ext4": 8 << 20, "xfs": 320 << 20} {
		for _, firstRelease := range []bool{false, true} {
			t.Run(fmt.Sprint(fileSystem, " ", firstRelease), func(t *testing.T) {
				volume := powercut.New(t, fileSystem, size)
				f := storetest.New(t, filepath.Join(volume.Dir, "store"), flatFS, blocks)
				volume.FillSpace(map[string]int64{"ext4": 400 << 10, "xfs": 320 << 10}[fileSystem])
				if _, err := run(f, f.Dir, Options{To: deeper}, withoutCheck); !errors.Is(err, syscall.ENOSPC) || !isUnfinished(f) {
					t.Fatalf("got %v", err)
				}
				if firstRelease {
					f.Remove(".undo-marker")
				}
				volume.FillSpace(0)
				if fileSystem == "xfs" { // its directories shrink, and growing one takes a reservation
					if _, err := undo(f, Options{}, nil); err != nil && !errors.Is(err, syscall.ENOSPC) {
						t.Fatal(err)
					}
					volume.FillSpace(512 << 10)
				}
				got, _ := convert(f, f.Dir, Options{To: flatFS})
				wantWholeOrUnfinished(t, f.Dir, blocks)
				if isUnfinished(got) {
					t.Fatal("it is still unfinished")
				}
			})
		}
	}
}

func TestADestinationOnAFullDiskOpensAgain(t *testing.T) {
	volume := powercut.New(t, "ext4", 8<<20)
	target := storetest.New(t, filepath.Join(volume.Dir, "store"), casl, 10)
	if _, err := run(fillStore(t, t.TempDir(), 20, 512<<10), target.Dir, Options{To: casl}, withoutCheck); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	volume.FillInodes(0)
	volume.FillSpace(0)
	if _, err := undo(target, Options{}, nil); err != nil || wantWholeOrUnfinished(t, target.Dir, 10) {
		t.Fatalf("got %v", err)
	}
}

func TestPowerCutsInAnUndo(t *testing.T) {
	const blocks = 50
	volume := powercut.New(t, "ext4", 16<<20)
	for round, step := range []int{0, 1, blocks / 2, blocks + 1, blocks + 2, blocks + 3, 2 * blocks} {
		f := storetest.New(t, filepath.Join(volume.Dir, fmt.Sprint(round)), flatFS, blocks)
		if _, err := run(f, f.Dir, Options{To: casl, Commit: func() error { return errCut }}, nil); !errors.Is(err, errCut) {
			t.Fatal(err)
		}
		volume.Remount()
		cut := sync.OnceFunc(func() {
			if round%2 == 0 {
				volume.CommitJournal()
			}
			volume.PowerOff()
		})
		_, err := undo(f, Options{}, cutAt(step, false, cut))
		cut()
		volume.Remount()
		if unfinished := wantWholeOrUnfinished(t, f.Dir, blocks); unfinished && err == nil {
			t.Fatalf("step %d: a finished undo came undone", step)
		}
		got, _ := convert(f, f.Dir, Options{To: flatFS})
		wantExactly(got, blocks, nil)
	}
}
