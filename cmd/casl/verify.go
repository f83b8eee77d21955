package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/admin"
	"github.com/caslfs/flatfs/internal/maintenance"
)

func (a *app) verifyCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:   "verify",
		Short: "Hash every block, and report what is wrong",
		Long: `Hash every block, and print a line for each file that is not a healthy block in
its place: the kind, the path, the CID and a remark. Nothing is changed, so it
is safe beside a running node.

The exit status is 1 if the store does not open, if anything is corrupt, empty,
unreadable, misplaced or legacy, or if the usage figure is wrong. Files that are
unverifiable, stray or temp do not fail it.`,
		Example: `  casl --store ~/.ipfs verify
  casl verify --json | jq -r 'select(.kind == "corrupt").cid'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			place, err := a.location()
			if err != nil {
				return err
			}
			report, err := withPhases(a, func(progress maintenance.Progress) (fsck.Report, error) {
				return admin.Verify(command.Context(), place, fsck.VerifyOptions{Found: a.printFinding, Progress: progress})
			})
			if err != nil {
				return err
			}
			return a.printReport(report)
		},
	})
}

func (a *app) printFinding(f fsck.Finding) error {
	line := fileLine{Kind: string(f.Kind), Path: f.Path, CID: cidText(f.CID), Detail: f.Detail}
	return a.printLine(line, line.Kind, line.Path, line.CID, line.Detail)
}

func (a *app) printReport(report fsck.Report) error {
	text := fmt.Sprintf("%d healthy (%s)", report.Healthy, humanize.IBytes(uint64(report.Bytes)))
	if len(report.Findings) > 0 {
		text += ", " + countsText(report.Findings)
	}
	err := a.resultNow(struct {
		Sound    bool                `json:"sound"`
		Layout   string              `json:"layout"`
		Healthy  int64               `json:"healthy"`
		Bytes    int64               `json:"bytes"`
		Findings map[fsck.Kind]int64 `json:"findings"`
	}{report.Sound(), report.Layout.String(), report.Healthy, report.Bytes, report.Findings}, text)
	if err != nil || report.Sound() {
		return err
	}
	a.warn("the store needs repair; `casl repair --dry-run` shows what that would do")
	return errNo
}
