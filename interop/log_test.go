package interop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func TestTheStoreLogsToKubosFlatFSSubsystem(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		d := startDaemon(t, kubotest.Init(t, kubotest.Ours(t), profile))
		if subsystems := strings.Fields(d.online("log", "ls")); !slices.Contains(subsystems, "flatfs") {
			t.Errorf("the subsystems are %q", subsystems)
		}
		d.online("log", "level", "flatfs", "debug")
		// A directory in its place makes saving the usage fail.
		usage := filepath.Join(d.Blocks(), backend.UsageFile)
		eventually(t, "the usage file is a directory", func() bool {
			return os.RemoveAll(usage) == nil && os.MkdirAll(filepath.Join(usage, "full"), 0o700) == nil
		})
		add(d.Repo, noise(1, 100))
		eventually(t, "the daemon logs the failure and its cause", func() bool {
			printed, err := os.ReadFile(d.logPath)
			must(t, err)
			return slices.ContainsFunc(strings.Split(string(printed), "\n"), func(line string) bool {
				return strings.Contains(line, "\tflatfs\t") && strings.Contains(line, `"error": "`)
			})
		})
	})
}
