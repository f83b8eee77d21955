package convert

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestPowerCuts(t *testing.T) {
	const blocks = 100
	for _, fileSystem := range powercut.FileSystems {
		t.Run(fileSystem, func(t *testing.T) {
			volume := powercut.New(t, fileSystem, 320<<20)
			random := rand.New(rand.NewPCG(6, 0))
			for round := range powercut.Rounds(12) {
				source := storetest.New(t, filepath.Join(volume.Dir, fmt.Sprint(round)), flatFS, blocks)
				dir, to := source.Dir, []flatfs.Layout{casl, deeper}[random.IntN(2)]
				if round%2 == 1 {
					dir += "-copy"
				}
				volume.Remount()
				// The first steps, the middle, the last steps, and just after the end.
				step := []int{1 + random.IntN(2), 3 + random.IntN(blocks), blocks + 2 + random.IntN(2), 3 * blocks}[round/2%4]
				commit := random.IntN(2) == 0
				cut := func() {
					if commit {
						volume.CommitJournal()
					}
					volume.PowerOff()
				}
				_, err := run(source, dir, Options{To: to}, cutAt(step, round%3 == 0, cut))
				if err == nil {
					cut()
				}
				volume.Remount()
				if unfinished := wantWholeOrUnfinished(t, dir, blocks); unfinished && err == nil {
					t.Fatalf("round %d: a finished conversion came undone", round)
				}
				got, _ := convert(source, dir, Options{To: to})
				wantExactly(got, blocks, nil)
				must(t, os.RemoveAll(dir))
			}
		})
	}
}
