package dag

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/caslfs/flatfs"
)

func TestAddLeavesOutTheStoreAndSaysSo(t *testing.T) {
	dir := tree{"a": "first", "z": "last"}.write(t)
	want := must(Add(t.Context(), newFixture(t).Store, dir, AddOptions{}))
	storeDir := filepath.Join(dir, "m")
	var skipped []string
	got := must(Add(t.Context(), openFixture(t, storeDir, flatfs.CASL).Store, dir, AddOptions{
		SkippedStore: func(path string) { skipped = append(skipped, path) },
	}))
	if got != want || !slices.Equal(skipped, []string{storeDir}) {
		t.Errorf("got %s without %q; want %s", got, skipped, want)
	}
}
