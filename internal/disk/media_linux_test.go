package disk_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

// fill takes all the free space, and returns the file that holds it.
func fill(t *testing.T, dir string) string {
	file, err := os.Create(filepath.Join(dir, "ballast"))
	must(t, err)
	defer file.Close()
	var size int64
	for step := int64(64 << 20); step >= 4096; {
		if syscall.Fallocate(int(file.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return file.Name()
}

func TestFullDisk(t *testing.T) {
	eachFileSystem(t, func(t *testing.T, v *powercut.Volume) {
		eachSetup(t, func(t *testing.T, s setup) {
			dir := filepath.Join(v.Dir, s.String())
			defer func() { must(t, os.RemoveAll(dir)) }()
			store := s.open(t, dir)
			putBlocks(t, store, 0, 20)
			room := filepath.Join(v.Dir, "room")
			must(t, os.WriteFile(room, make([]byte, 8<<20), 0o600))
			ballast := fill(t, v.Dir)
			defer func() { must(t, os.Remove(ballast)) }()
			must(t, os.Remove(room))

			// Boxo abandons a batch after a failed put.
			var err error
			batch := store.NewBatch()
			for n := 100; err == nil && n < 200; n++ {
				b := sizedBlock(n, 1<<20)
				err = batch.PutBlock(t.Context(), b.cid, b.data)
			}
			if !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("a batch on a full disk: %v", err)
			}
			if left := tempFiles(t, dir); len(left) != 1 {
				t.Errorf("the batch holds on to its files: %v", left)
			}
			v.CommitJournal() // freed space is reused only after a commit
			putBlocks(t, store, 20, 21)

			var last block
			for n := 200; n == 200 || err == nil; n++ {
				last = sizedBlock(n, 200_000)
				err = store.PutBlock(t.Context(), last.cid, last.data)
			}
			if !errors.Is(err, syscall.ENOSPC) || wholeOrAbsent(t, store, last) {
				t.Errorf("a put on a full disk: %v", err)
			}
			must(t, store.Close())

			store = s.open(t, dir)
			wantWhole(t, store, 0, 21)
			must(t, store.Delete(t.Context(), sizedBlock(200, 200_000).cid))
			must(t, os.Truncate(ballast, 0))
			must(t, store.PutBlock(t.Context(), last.cid, last.data))
			wantTidy(t, store, dir)
		})
	})
}

// TestWritebackError puts the image on a volume that is too small for it, so
// that the kernel's own writes fail.
func TestWritebackError(t *testing.T) {
	for system := range systems {
		t.Run(system, func(t *testing.T) {
			outer := powercut.New(t, "ext4", 128<<20)
			t.Setenv("TMPDIR", outer.Dir)
			t.Setenv("GOTMPDIR", outer.Dir)
			t.Run("inner", func(t *testing.T) {
				v := powercut.New(t, "ext4", 256<<20)
				s, dir := setup{system: system, format: flatfs.FlatFS}, filepath.Join(v.Dir, "store")
				store := s.open(t, dir)
				putBlocks(t, store, 0, 10)
				must(t, store.Sync(t.Context()))
				putBlocks(t, store, 10, 11)
				ballast := fill(t, outer.Dir)
				var err error
				for n := 0; n < 10 && err == nil; n++ {
					b := sizedBlock(n, 500_000)
					err = store.PutBlock(t.Context(), b.cid, b.data)
				}
				if store.Sync(t.Context()) == nil {
					t.Fatal("Sync vouched for blocks that the drive refused")
				}
				must(t, os.Remove(ballast))
				if store.Sync(t.Context()) == nil || store.Close() == nil {
					t.Error("a later barrier vouched for them")
				}

				v.Remount()
				store = s.open(t, dir)
				wantWhole(t, store, 0, 10)
				for n := range 10 {
					wholeOrAbsent(t, store, sizedBlock(n, 500_000))
				}
			})
		})
	}
}

func TestReadOnlyMedium(t *testing.T) {
	v := powercut.New(t, "ext4", 64<<20)
	eachSetup(t, func(t *testing.T, s setup) {
		v.Remount()
		dir := filepath.Join(v.Dir, s.String())
		store := s.open(t, dir)
		putBlocks(t, store, 0, 5)
		must(t, store.Sync(t.Context()))
		putBlocks(t, store, 5, 10)
		cut(v, store)
		v.Remount("ro")

		store = s.open(t, dir)
		wantWhole(t, store, 0, 5)
		for n := 5; n < 10; n++ {
			wholeOrAbsent(t, store, blockOf(n))
		}
		_, putErr := store.Put(t.Context(), []byte("new"))
		for _, err := range []error{putErr, store.Delete(t.Context(), blockOf(0).cid)} {
			if !errors.Is(err, flatfs.ErrReadOnly) {
				t.Errorf("a write gave %v", err)
			}
		}
		if usage, err := store.Usage(t.Context()); err != nil || usage.Bytes < int64(len(blockOf(4).data)) {
			t.Errorf("usage is %v, %v", usage, err)
		}
		must(t, store.Close())
	})
}

func TestStoreFillsAWholeVolume(t *testing.T) {
	v := powercut.New(t, "ext4", 64<<20) // which has a lost+found
	store := plain.open(t, v.Dir)
	putBlocks(t, store, 0, 3)
	wantTidy(t, store, v.Dir)
}

func TestRootKeepsTheOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to write as another user")
	}
	const node = 4242
	eachSetup(t, func(t *testing.T, s setup) {
		dir := t.TempDir()
		must(t, os.Chown(dir, node, node))
		store := s.open(t, dir)
		putBlocks(t, store, 0, 3)
		must(t, store.Close())
		must(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
			if err == nil && info.Sys().(*syscall.Stat_t).Uid != node {
				err = fmt.Errorf("%s belongs to root", path)
			}
			return err
		}))
	})
}

func TestNoLinkCrossesFromOneOwnerToAnother(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to write as another user")
	}
	ownedBy := func(user int) *disk.Disk {
		dir := t.TempDir()
		must(t, os.Chown(dir, user, user))
		return openDisk(t, dir, systems["tuned"])
	}
	source := ownedBy(4242)
	must(t, backend.Create(t.Context(), source, "AA/file", []byte("a value")))
	must(t, ownedBy(4242).Link(t.Context(), source, "AA/file", "AA/file"))
	other := ownedBy(4243)
	if err := other.Link(t.Context(), source, "AA/file", "AA/file"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a link to another owner's file: %v", err)
	}
	if _, err := other.Stat(t.Context(), "AA/file"); !errors.Is(err, backend.ErrNotFound) {
		t.Errorf("the refused name: %v", err)
	}
}
