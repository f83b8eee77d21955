package flatfs_test

import (
	"log"
	"log/slog"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/logs"
)

func TestOnlyErrorsAreLoggedUntilALoggerIsChosen(t *testing.T) {
	var standard, chosen strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&standard) // where slog's default logger writes
	logBoth := func(text string) {
		logs.Get().With("store", "here").Warn("warning " + text)
		logs.Get().Error("error " + text)
	}
	logBoth("before")
	flatfs.SetLogger(slog.New(slog.NewTextHandler(&chosen, nil)))
	logBoth("during")
	flatfs.SetLogger(nil)
	logBoth("after")

	if got := standard.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "error before") || !strings.Contains(got, "error after") {
		t.Errorf("the default logger got %q", got)
	}
	if got := chosen.String(); strings.Count(got, "\n") != 2 || strings.Count(got, "during") != 2 {
		t.Errorf("the chosen logger got %q", got)
	}
}
