package backend_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func TestAWrappedBackEndRecoversFromAPowerCut(t *testing.T) {
	for _, fileSystem := range powercut.FileSystems {
		t.Run(fileSystem, func(t *testing.T) {
			volume := powercut.New(t, fileSystem, 320<<20)
			for range 5 { // a background flush may come just before the cut
				if cutWrapped(t, volume) > 0 {
					return
				}
			}
			t.Error("no cut tore a file, so none proved anything")
		})
	}
}

// cutWrapped returns how many files the cut tore.
func cutWrapped(t *testing.T, volume *powercut.Volume) (torn int) {
	const blocks, synced, size = 100, 20, 10_000
	ctx := t.Context()
	dir, err := os.MkdirTemp(volume.Dir, "store")
	must(t, err)
	open := opener(func() backend.Backend {
		b, err := flatfs.OpenFolder(dir, flatfs.Options{})
		must(t, err)
		return struct{ backend.Backend }{b}
	})
	store := open.store(t, flatfs.CASL)
	var cids []cid.Cid
	for i := range byte(blocks) {
		c, err := store.Put(ctx, noise(i, size))
		must(t, err)
		if cids = append(cids, c); len(cids) == synced {
			must(t, store.Sync(ctx))
		}
	}
	volume.CommitJournal()
	volume.PowerOff()
	_ = store.Close() // which can only free its descriptors
	volume.Remount()

	countTorn := func() (torn int) {
		for i, c := range cids {
			path, err := store.Layout().Path(c)
			must(t, err)
			if data, err := os.ReadFile(filepath.Join(dir, path)); err == nil && !bytes.Equal(data, noise(byte(i), size)) {
				torn++
			}
		}
		return torn
	}
	torn = countTorn()
	store = open.store(t, flatfs.CASL)
	for i, c := range cids {
		if _, err := store.Get(ctx, c); err != nil && (i < synced || !errors.Is(err, flatfs.ErrNotFound)) {
			t.Errorf("block %d: %v", i, err)
		}
	}
	must(t, errors.Join(store.Scrub(ctx), store.Close()))
	if left := countTorn(); left > 0 {
		t.Errorf("%d of %d torn files are left", left, torn)
	}
	return torn
}
