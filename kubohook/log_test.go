package kubohook_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	logging "github.com/ipfs/go-log/v2"

	"github.com/caslfs/flatfs/internal/logs"
	_ "github.com/caslfs/flatfs/kubohook"
)

func TestLogsGoToGoLogsSubsystem(t *testing.T) {
	if !slices.Contains(logging.GetSubsystems(), "flatfs") {
		t.Errorf("the subsystems are %q", logging.GetSubsystems())
	}
	pipe := logging.NewPipeReader()
	go func() {
		defer pipe.Close()
		for _, level := range []string{"debug", "error"} {
			if err := logging.SetLogLevel("flatfs", level); err != nil {
				t.Error(err)
			}
			logs.Get().Debug("quiet", "error", errors.New("at "+level))
			logs.Get().Error("loud", "error", errors.New("at "+level))
		}
	}()
	var got []string
	for lines := json.NewDecoder(pipe); ; {
		var line struct{ Level, Logger, Caller, Msg, Error string }
		if lines.Decode(&line) != nil {
			break
		}
		if line.Logger != "flatfs" || !strings.Contains(line.Caller, "log_test.go") {
			t.Errorf("got %+v", line)
		}
		got = append(got, line.Level+" "+line.Msg+" "+line.Error)
	}
	if want := []string{"debug quiet at debug", "error loud at debug", "error loud at error"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
