package disk_test

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/backend/backendtest"
	"github.com/caslfs/flatfs/internal/disk"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

func openDisk(t *testing.T, dir string, system system) *disk.Disk {
	t.Helper()
	d, err := disk.Open(dir, disk.Options{System: system})
	must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func TestBackendSuite(t *testing.T) {
	for name, system := range systems {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backend.Backend { return openDisk(t, t.TempDir(), system) })
		})
	}
}

func TestAClosedFileNeverReadsTheNextOne(t *testing.T) {
	d := openDisk(t, t.TempDir(), sys.Open)
	must(t, errors.Join(backend.Create(t.Context(), d, "AA/first", []byte("first")), backend.Create(t.Context(), d, "AA/other", []byte("other"))))
	first, err := d.Open(t.Context(), "AA/first")
	must(t, errors.Join(err, first.Close()))
	other, err := d.Open(t.Context(), "AA/other") // which takes the same descriptor
	must(t, err)
	text := make([]byte, 5)
	if _, err := first.Read(text); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a read after Close gave %q, %v", text, err)
	}
	_ = first.Close()
	_, err = other.Read(text)
	must(t, errors.Join(err, other.Close()))
}

// clinging renames by a link, and then fails to remove the old name.
type clinging struct{ sys.FS }

func (c clinging) Rename(from, to string) error {
	if err := c.Link(from, to); err != nil {
		return err
	}
	return &sys.LeftBehindError{Cause: syscall.EIO}
}

func TestATempThatIsLeftBehindFailsNoPut(t *testing.T) {
	s, dir := setup{format: plain.format, sync: true}, t.TempDir()
	store := s.openOn(t, dir, func(root string) (sys.FS, error) {
		system, err := sys.OpenPortable(root)
		return clinging{system}, err
	})
	putBlocks(t, store, 0, 3)
	wantWhole(t, store, 0, 3)
	wantTidy(t, store, dir)
}
