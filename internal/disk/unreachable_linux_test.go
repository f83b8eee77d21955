package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
)

func TestRecoveryKeepsTheWindowWhileAShardIsAway(t *testing.T) {
	v := powercut.New(t, "ext4", 64<<20)
	for system := range systems {
		s := setup{system: system, format: plain.format}
		dir, drive := filepath.Join(v.Dir, system), filepath.Join(v.Dir, system+"-drive")
		store := s.open(t, dir)
		file := fileOf(t, dir, s.format, blockOf(0))
		must(t, errors.Join(os.Mkdir(drive, 0o700), os.Symlink(drive, filepath.Dir(file))))
		putBlocks(t, store, 0, 1)
		cut(v, store)
		must(t, errors.Join(os.Truncate(file, 3), os.Rename(drive, drive+".away")))

		must(t, s.open(t, dir).Close())
		store = s.open(t, dir)
		if err := store.Scrub(t.Context()); !errors.Is(err, backend.ErrUnreachable) {
			t.Errorf("Scrub gave %v", err)
		}
		must(t, os.Rename(drive+".away", drive))
		if wholeOrAbsent(t, store, blockOf(0)) {
			t.Error("the torn block is back")
		}
		must(t, store.Scrub(t.Context()))
		wantTidy(t, store, dir)
	}
}

func TestAFailedRecoveryThatAnotherProcessFinished(t *testing.T) {
	dir := crashedStore(t)
	shard, drive := filepath.Dir(fileOf(t, dir, plain.format, blockOf(0))), dir+"-drive"
	must(t, errors.Join(os.Rename(shard, drive+".away"), os.Symlink(drive, shard)))
	first := plain.open(t, dir)
	if err := first.Scrub(t.Context()); !errors.Is(err, backend.ErrUnreachable) {
		t.Errorf("Scrub gave %v", err)
	}
	must(t, os.Rename(drive+".away", drive))
	second := plain.open(t, dir)
	must(t, errors.Join(second.Scrub(t.Context()), second.Close()))
	wantRecovered(t, first, dir)
}
