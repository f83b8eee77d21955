package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/admin"
	"github.com/caslfs/flatfs/internal/location"
	"github.com/caslfs/flatfs/internal/maintenance"
)

func (a *app) repairCommand() *cobra.Command {
	var (
		opts fsck.RepairOptions
		from []string
	)
	command := &cobra.Command{
		Use:   "repair",
		Short: "Put right what verify finds, destroying nothing",
		Long: `Put misplaced and legacy blocks in place, rebuild the marker, recount the usage, and
restore damaged blocks from --from. Whatever is replaced or cannot be restored
goes to the folder .quarantine in the store. A later run with --from still
restores it. The exit status is 1 if some damage could not be undone.

In a Kubo repo the node must be stopped. There, and in any FlatFS store, a lost
block that may have children leaves a placeholder, which stops "ipfs repo gc"
from deleting them.`,
		Example: `  casl --store ~/.ipfs repair --dry-run
  casl --store ~/.ipfs repair --from backup.car --from /mnt/mirror/.ipfs`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			place, err := a.location()
			if err != nil {
				return err
			}
			for _, name := range from {
				source, closer, err := a.openSource(command.Context(), name, place)
				if err != nil {
					return fmt.Errorf("--from: %w", err)
				}
				defer func() { _ = closer.Close() }()
				opts.From = append(opts.From, source)
			}
			return a.repair(command.Context(), place, opts)
		},
	}
	command.Flags().BoolVarP(&opts.DryRun, "dry-run", "n", false, "print what would be done, and change nothing")
	command.Flags().StringArrayVar(&from, "from", nil, "a CAR file (- for stdin) or a store to take healthy copies from; may be repeated")
	command.Flags().BoolVar(&opts.Drop, "drop", false, "leave no placeholders, so that Kubo's GC may delete what lies below lost blocks")
	command.Flags().BoolVar(&opts.Force, "force", false, "go on even if every block is corrupt")
	return a.reporting(command)
}

// openSource takes a folder or a URL for a store, and anything else for a CAR.
func (a *app) openSource(ctx context.Context, name string, repaired location.Location) (fsck.Source, io.Closer, error) {
	place, err := location.Parse(name)
	if err != nil {
		return nil, nil, err
	}
	if info, err := os.Stat(place.Blocks); name != "-" && (place.InBucket || err == nil && info.IsDir()) {
		if place.Same(repaired) {
			return nil, nil, errors.New("that is the store being repaired")
		}
		store, err := place.Open(ctx, toRead)
		return fsck.FromStore(store), store, err
	}
	car, err := a.openInput(place.Blocks)
	if err != nil {
		return nil, nil, err
	}
	source, err := fsck.FromCAR(car)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", name, err), car.Close())
	}
	return source, car, nil
}

func (a *app) repair(ctx context.Context, place location.Location, opts fsck.RepairOptions) error {
	opts.Done = a.printStep
	outcome, err := withPhases(a, func(progress maintenance.Progress) (fsck.Outcome, error) {
		opts.Progress = progress
		return admin.Repair(ctx, place, opts)
	})
	if errors.Is(err, fsck.ErrAllCorrupt) {
		return fmt.Errorf("%w\nif they really are all damaged, add --force", err)
	} else if err != nil {
		return err
	}
	return a.printOutcome(outcome, opts.DryRun)
}

func (a *app) printStep(step fsck.Step) {
	line := fileLine{string(step.Action), string(step.Kind), step.Path, cidText(step.CID), step.To, step.Detail}
	remark := line.Detail
	if step.To != "" && step.Action != fsck.Rebuilt {
		remark = "-> " + step.To
	} else if step.Action == fsck.Restored { // the detail is of the file that was there
		remark = ""
	}
	_ = a.printLine(line, line.Action, line.Path, line.CID, remark) // the last result repeats the error
}

func (a *app) printOutcome(outcome fsck.Outcome, dryRun bool) error {
	text := cmp.Or(countsText(outcome.Actions), "nothing to repair")
	if dryRun {
		text += " (a dry run; nothing was changed)"
	}
	err := a.resultNow(struct {
		Mended  bool                  `json:"mended"`
		DryRun  bool                  `json:"dryRun"`
		Healthy int64                 `json:"healthy"`
		Actions map[fsck.Action]int64 `json:"actions"`
	}{outcome.Mended(), dryRun, outcome.Healthy, outcome.Actions}, text)
	if err != nil || outcome.Mended() {
		return err
	}
	if outcome.Actions[fsck.Left] > 0 {
		a.warn("what cannot be read stays where it is; check its permissions, and the drive")
	}
	if outcome.Actions[fsck.Quarantined]+outcome.Actions[fsck.Held] > 0 {
		a.warn("some blocks have no healthy copy; `casl repair --from CAR|STORE` restores them, now or later")
	}
	if outcome.Actions[fsck.Held] > 0 {
		a.warn("held blocks may have children, so `ipfs repo gc` refuses to run until they are restored or given up with --drop")
	}
	return errNo
}
