package flatfs

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"

	casl "github.com/caslfs/flatfs"
)

// These tests are inside the package, and import little, because `go mod tidy`
// in a program that uses the drop-in resolves their imports too.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type contents map[datastore.Key]string

func fill(t *testing.T, dir string, shard *ShardIdV1, values contents) string {
	t.Helper()
	store, err := CreateOrOpen(dir, shard, false)
	must(t, err)
	for key, value := range values {
		must(t, store.Put(t.Context(), key, []byte(value)))
	}
	must(t, store.Close())
	return dir
}

func wantContents(t *testing.T, dir string, values contents) {
	t.Helper()
	store, err := Open(dir, false)
	must(t, err)
	defer store.Close()
	for key, value := range values {
		if got, err := store.Get(t.Context(), key); string(got) != value {
			t.Errorf("%s is %q, %v; want %q", key, got, err, value)
		}
	}
}

func TestOpenErrorsAreComparable(t *testing.T) {
	dir := t.TempDir()
	_, missing := Open(filepath.Join(dir, "missing"), false)
	_, unmarked := Open(dir, false)
	_, noShard := ReadShardFunc(dir)
	must(t, Create(dir, Suffix(2)))
	got := [...]error{missing, unmarked, noShard, Create(dir, Suffix(2))}
	if want := [...]error{ErrDatastoreDoesNotExist, ErrShardingFileMissing, ErrShardingFileMissing, ErrDatastoreExists}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := CreateOrOpen(dir, Prefix(2), false); !errors.Is(err, casl.ErrWrongLayout) {
		t.Errorf("opening with another shard function: %v", err)
	}
}

func TestAccuracy(t *testing.T) {
	store, err := CreateOrOpen(t.TempDir(), IPFS_DEF_SHARD, false)
	must(t, err)
	open := store.Accuracy()
	must(t, store.Close())
	if closed := store.Accuracy(); open != "initial-exact" || closed != "unknown" {
		t.Errorf("the accuracy is %q, and after Close %q", open, closed)
	}
}

func TestRetrySettings(t *testing.T) {
	defer func(attempts int) { RetryAttempts = attempts }(RetryAttempts)
	for attempts, want := range map[int]time.Duration{6: 4200 * time.Millisecond, 0: 1, -3: 1, math.MaxInt: 24 * time.Hour} {
		if RetryAttempts = attempts; descriptorWait() != want {
			t.Errorf("%d attempts wait %v, want %v", attempts, descriptorWait(), want)
		}
	}
}

func TestDescribingADir(t *testing.T) {
	dir := t.TempDir()
	if empty, err := DirIsEmpty(dir); !empty {
		t.Errorf("a new folder is not empty: %v", err)
	}
	must(t, WriteShardFunc(dir, IPFS_DEF_SHARD))
	must(t, WriteReadme(dir, IPFS_DEF_SHARD))
	must(t, WriteReadme(dir, IPFS_DEF_SHARD))
	if empty, err := DirIsEmpty(dir); empty || err != nil {
		t.Errorf("DirIsEmpty of a store = %v, %v", empty, err)
	}
	if text, err := os.ReadFile(filepath.Join(dir, README_FN)); len(text) == 0 || string(text) != README_IPFS_DEF_SHARD {
		t.Errorf("the readme is %q, %v", text, err)
	}
	if err := WriteShardFunc(dir, Prefix(2)); !os.IsExist(err) {
		t.Errorf("a second shard function: %v", err)
	}
	if shard, err := ReadShardFunc(dir); err != nil || shard.String() != IPFS_DEF_SHARD_STR {
		t.Errorf("the shard function is %v, %v", shard, err)
	}
	if err := DowngradeV1toV0(dir); err == nil {
		t.Error("a store that version 0 cannot read was downgraded")
	}
}

func TestDowngradeAndUpgrade(t *testing.T) {
	values := contents{datastore.NewKey("ABCDEFG"): "value"}
	dir := fill(t, t.TempDir(), Prefix(4), values)
	must(t, DowngradeV1toV0(dir))
	if _, err := Open(dir, false); !errors.Is(err, ErrShardingFileMissing) {
		t.Errorf("opening version 0: %v", err)
	}
	must(t, UpgradeV0toV1(dir, 4))
	wantContents(t, dir, values)
}
