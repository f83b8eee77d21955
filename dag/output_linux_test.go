package dag

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestExtractKeepsAFileUntilItsSuccessorIsFlushed(t *testing.T) {
	out := tree{"file": "mine"}.write(t)
	folder := must(openOutputFolder(out))
	defer folder.root.Close()
	successor := must(folder.file("file", node{}, true))
	check(successor.file.Close())
	successor.file = must(os.Open(os.DevNull)) // which closes, and cannot be flushed
	if err := successor.close(nil); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("got %v, want the flush to fail", err)
	}
	wantTree(t, out, tree{"file": "mine"})
}
