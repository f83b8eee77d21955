package disk_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

// takeAllInodes leaves free space, and returns a function that gives the inodes back.
func takeAllInodes(t *testing.T, dir string) (release func()) {
	ballast, err := os.MkdirTemp(dir, "inodes")
	must(t, err)
	for n := 0; err == nil; n++ {
		err = os.WriteFile(filepath.Join(ballast, fmt.Sprint(n)), nil, 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() { must(t, os.RemoveAll(ballast)) }
}

func takeAllSpace(t *testing.T, dir string) (release func()) {
	ballast := fill(t, dir)
	return func() { must(t, os.Remove(ballast)) }
}

func TestAFullDiskWithoutATempDirLetsUsDelete(t *testing.T) {
	v := powercut.New(t, "ext4", 8<<20)
	for lacking, take := range map[string]func(*testing.T, string) func(){"space": takeAllSpace, "inodes": takeAllInodes} {
		t.Run(lacking, func(t *testing.T) {
			eachSetup(t, func(t *testing.T, s setup) {
				dir := filepath.Join(v.Dir, "store")
				defer func() { must(t, os.RemoveAll(dir)) }()
				store := s.open(t, dir)
				putBlocks(t, store, 0, 3)
				must(t, backend.Create(t.Context(), store.Backend(), "NOTE", nil))
				must(t, errors.Join(store.Close(), os.Remove(filepath.Join(dir, ".temp"))))
				must(t, os.Link(filepath.Join(dir, "NOTE"), filepath.Join(dir, ".note"))) // so that removing it frees nothing
				v.Remount()
				defer take(t, v.Dir)()

				store = s.open(t, dir)
				expirer := store.Backend()
				_, err := expirer.Expire(t.Context(), "probe", time.Time{}) // gc starts with this
				must(t, err)
				must(t, store.Backend().Remove(t.Context(), []string{"NOTE"}, backend.Sync))
				must(t, store.Delete(t.Context(), blockOf(0).cid))
				path, err := store.Path(t.Context(), blockOf(1).cid)
				must(t, err)
				if removed, err := expirer.Expire(t.Context(), path, time.Now().Add(time.Hour)); !removed {
					t.Errorf("the block did not expire: %v", err)
				}
				must(t, store.Close())

				store = s.open(t, dir)
				wantWhole(t, store, 2, 3)
				wantTidy(t, store, dir)
			})
		})
	}
}

func TestDeletedBlocksGiveTheirInodesBackAtOnce(t *testing.T) {
	v := powercut.New(t, "ext4", 8<<20)
	for system := range systems {
		t.Run(system, func(t *testing.T) {
			dir := filepath.Join(v.Dir, system)
			d, err := disk.Open(dir, disk.Options{Create: true, System: systems[system]})
			must(t, err)
			// Every block is in one shard, so that each takes exactly one inode.
			store, err := flatfs.NewStore(t.Context(), d, flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.FlatFS, Shard: flatfs.Prefix(1)}})
			must(t, err)
			defer store.Close()
			putBlocks(t, store, 0, 100)
			must(t, store.Sync(t.Context()))
			defer takeAllInodes(t, v.Dir)()

			for round := range 10 {
				for n := range 10 {
					must(t, store.Delete(t.Context(), blockOf(10*round+n).cid))
				}
				putBlocks(t, store, 200+8*round, 200+8*round+8) // a background flush may be using an inode too
				var volume syscall.Statfs_t
				if must(t, syscall.Statfs(v.Dir, &volume)); int(volume.Ffree) < 2*round+1 {
					t.Fatalf("after round %d, only %d inodes are free", round, volume.Ffree)
				}
			}
		})
	}
}
