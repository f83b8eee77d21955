package flatfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"

	casl "github.com/caslfs/flatfs"
)

// hello is the key of the block "hello", whose folder is CIQ under Prefix(3).
var hello = datastore.NewKey("CIQCZ4SNXJP3BIYOE3UDWKWFXHRJ4GYWDZOB7J2CLZZQIM3CSOFZQJA")

func someValues() contents {
	values := contents{hello: "hello"}
	for i := range 50 {
		values[datastore.NewKey(fmt.Sprintf("%d-KEY-%d", i, i))] = fmt.Sprint("value ", i)
	}
	return values
}

func write(t *testing.T, text string, path ...string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(path...), []byte(text), 0o600))
}

func TestMove(t *testing.T) {
	targets := map[string]string{"one file system": t.TempDir()}
	if inMemory, err := os.MkdirTemp("/dev/shm", "move"); err == nil {
		defer func() { must(t, os.RemoveAll(inMemory)) }()
		targets["two file systems"] = inMemory
	}
	for name, to := range targets {
		t.Run(name, func(t *testing.T) {
			values := someValues()
			from := fill(t, t.TempDir(), Prefix(3), values)
			write(t, "mine", from, "notes.txt")
			write(t, "half", from, "CIQ", "put-123")
			var progress strings.Builder

			must(t, Move(from, fill(t, to, IPFS_DEF_SHARD, nil), &progress))
			must(t, os.Remove(from))
			wantContents(t, to, values)
			if notes, err := os.ReadFile(filepath.Join(to, "notes.txt")); string(notes) != "mine" {
				t.Errorf("the foreign file holds %q, %v", notes, err)
			}
			if !strings.Contains(progress.String(), "Moved 52 files") {
				t.Errorf("the progress was %q", &progress)
			}
		})
	}
}

func TestMoveKeepsTheBetterValue(t *testing.T) {
	key := datastore.NewKey("KEY")
	for damaged := range 2 {
		dirs := []string{
			fill(t, t.TempDir(), Prefix(3), contents{hello: "hello", key: "moved"}),
			fill(t, t.TempDir(), Prefix(3), contents{hello: "hello", key: "replaced"}),
		}
		write(t, "jello", dirs[damaged], "CIQ", hello.Name()+".data")
		must(t, Move(dirs[0], dirs[1], nil))
		wantContents(t, dirs[1], contents{hello: "hello", key: "moved"})
	}
}

func TestMoveStopsAtForeignFilesAndResumes(t *testing.T) {
	values := someValues()
	from, to := fill(t, t.TempDir(), Prefix(3), values), fill(t, t.TempDir(), Suffix(1), nil)
	write(t, "theirs", to, "notes.txt")
	obstacles := []string{filepath.Join(from, "notes.txt"), filepath.Join(from, "CIQ", "stray")}
	for _, path := range obstacles {
		write(t, "mine", path)
	}
	for _, path := range obstacles {
		if err := Move(from, to, nil); err == nil || !strings.Contains(err.Error(), path) {
			t.Fatalf("want an error that names %s, got %v", path, err)
		}
		must(t, os.Remove(path))
	}
	must(t, Move(from, to, nil))
	must(t, os.Remove(from))
	wantContents(t, to, values)
}

func TestMoveRefusals(t *testing.T) {
	values, other := someValues(), t.TempDir()
	from := fill(t, t.TempDir(), Prefix(3), values)
	if err := Move(from, from+"/.", nil); err == nil || !strings.Contains(err.Error(), "itself") {
		t.Errorf("into itself: %v", err)
	}
	if err := Move(from, other, nil); !errors.Is(err, ErrShardingFileMissing) {
		t.Errorf("into a plain folder: %v", err)
	}
	store, err := casl.OpenStore(t.Context(), other, casl.Options{Create: true})
	must(t, err)
	must(t, store.Close())
	if err := Move(from, other, nil); !errors.Is(err, casl.ErrWrongLayout) {
		t.Errorf("into a CASL store: %v", err)
	}
	if err := UpgradeV0toV1(other, 2); !errors.Is(err, casl.ErrWrongLayout) {
		t.Errorf("upgrading a CASL store: %v", err)
	}
	inUse, err := Open(from, false)
	must(t, err)
	if err := Move(from, fill(t, t.TempDir(), Suffix(1), nil), nil); !errors.Is(err, casl.ErrBusy) {
		t.Errorf("out of an open store: %v", err)
	}
	must(t, inUse.Close())
	wantContents(t, from, values)
}

func TestMoveDoesNotPutAForeignFileInAShardsPlace(t *testing.T) {
	values := contents{hello: "hello"}
	from, to := fill(t, t.TempDir(), Suffix(1), nil), fill(t, t.TempDir(), Prefix(3), values)
	write(t, "mine", from, "CIQ")
	if err := Move(from, to, nil); err == nil || !strings.Contains(err.Error(), "remove one of them") {
		t.Errorf("got %v", err)
	}
	wantContents(t, to, values)
}

func TestMoveDoesNotDeleteAFileThatTheNewStoreOnlyLinksTo(t *testing.T) {
	for _, linked := range []string{"CIQ", filepath.Join("CIQ", hello.Name()+".data")} {
		values := contents{hello: "hello"}
		from, to := fill(t, t.TempDir(), Prefix(3), values), fill(t, t.TempDir(), Prefix(3), nil)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(to, linked)), 0o700))
		must(t, os.Symlink(filepath.Join(from, linked), filepath.Join(to, linked)))
		if err := Move(from, to, nil); err == nil || !strings.Contains(err.Error(), "is a link to") {
			t.Errorf("with %s linked: %v", linked, err)
		}
		wantContents(t, to, values)
	}
}
