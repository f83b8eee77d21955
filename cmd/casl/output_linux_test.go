package main

import (
	"errors"
	"io"
	"maps"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestOutputKeepsAFileUntilItsSuccessorIsFlushed(t *testing.T) {
	dir := storetest.Tree{T: t, Dir: t.TempDir()}
	dir.Write("out", "old")
	null, err := os.Open(os.DevNull) // which closes, and cannot be flushed
	storetest.Must(t, err)
	defer null.Close()
	err = new(app).writeOutput(dir.Abs("out"), func(w io.Writer) error {
		storetest.Must(t, unix.Dup3(int(null.Fd()), int(w.(*os.File).Fd()), unix.O_CLOEXEC))
		return nil
	})
	if got := dir.Files(); !errors.Is(err, unix.EINVAL) || !maps.Equal(got, map[string]string{"out": "old"}) {
		t.Errorf("got %v and %q, want the flush to fail and the old file alone", err, got)
	}
}
