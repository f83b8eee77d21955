package main

import (
	"os"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestAFileThatIsBeingWrittenIsNotStored(t *testing.T) {
	c, path := newCLI(t), scratchFile(t, "log", strings.Repeat("x", 32<<20))
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	storetest.Must(t, err)
	defer log.Close()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
				_, _ = log.WriteString("x")
			}
		}
	}()
	for _, args := range [][]string{{"put", path}, {"put", "-"}, {"add", path}, {"add", "-"}} {
		stdin, err := os.Open(path)
		storetest.Must(t, err)
		if got := c.runWith(t.Context(), stdin, args...); got.status != exitFailure || got.stdout != "" || !strings.Contains(got.stderr, "changed while it was being read") {
			t.Errorf("casl %q: %v", args, got)
		}
		stdin.Close()
	}
	close(stop)
	<-stopped
}
