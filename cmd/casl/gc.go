package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/dag"
	"github.com/caslfs/flatfs/internal/location"
)

func (a *app) gcCommand() *cobra.Command {
	var (
		opts       dag.CollectOptions
		grace      string
		rootsFiles []string
		list       bool
	)
	command := &cobra.Command{
		Use:   "gc [--delete] ROOT...",
		Short: "Report, or delete, the blocks that the roots do not reach",
		Long: `Report the blocks that the roots do not reach, and with --delete, delete them.
Blocks put within the grace period stay, with all that they link to.

Nothing is deleted if a root is absent or keeps no block, or if a block that is kept
and may have links is missing, damaged or of an unknown codec.

--delete needs a store that casl made, or that "casl init --adopt" has adopted. A
Kubo repo's store is refused, since its pins cannot be seen from here.`,
		Example: `  casl gc --roots keep.txt
  casl gc --roots keep.txt --grace 7d --delete`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			roots, err := a.rootsToKeep(command.Context(), args, rootsFiles)
			if err != nil {
				return err
			} else if len(roots) == 0 {
				return fmt.Errorf("%w: name what to keep, as arguments or with --roots; `casl roots` lists candidates", dag.ErrNoRoots)
			}
			if opts.Grace, err = parseGrace(grace); err != nil {
				return err
			}
			if err := location.RefuseRepo(a.store); err != nil {
				return err
			}
			if list {
				opts.Garbage = a.printFile
			}
			access := toRead
			if opts.Delete {
				access = toChange
			}
			var result dag.Collected
			err = a.withStore(command.Context(), access, func(store *flatfs.Store) (err error) {
				bar := a.startProgress("gc", 0, inBlocks)
				defer bar.done()
				opts.Progress = bar.add
				result, err = dag.Collect(command.Context(), store, roots, opts)
				return err
			})
			if err != nil {
				return err
			}
			return a.printCollected(result, opts.Delete, list)
		},
	}
	command.Flags().BoolVar(&opts.Delete, "delete", false, "delete the garbage, instead of only reporting it")
	command.Flags().StringVar(&grace, "grace", "24h", "keep blocks that were put within this `TIME`, such as 30m, 24h or 7d")
	command.Flags().StringArrayVar(&rootsFiles, "roots", nil, rootsFlagHelp)
	command.Flags().BoolVarP(&list, "list", "l", false, "print each garbage block, and send the totals to stderr")
	return a.reporting(command)
}

var leadingDays = regexp.MustCompile(`^(\d{1,5})d`)

// parseGrace is time.ParseDuration with days.
func parseGrace(text string) (time.Duration, error) {
	hours := leadingDays.ReplaceAllStringFunc(strings.ToLower(strings.Join(strings.Fields(text), "")), func(days string) string {
		count, _ := strconv.Atoi(strings.TrimSuffix(days, "d"))
		return strconv.Itoa(24*count) + "h"
	})
	grace, err := time.ParseDuration(hours)
	if err != nil || grace < 0 {
		return 0, fmt.Errorf("--grace %.40q: want a length of time such as 0, 30m, 24h or 7d", text)
	}
	return max(grace, dag.NoGrace), nil
}

func (a *app) printCollected(result dag.Collected, deleted, listed bool) error {
	line := func(label string, tally dag.Tally) string {
		return fmt.Sprintf("%-8s %d blocks, %d bytes", label, tally.Blocks, tally.Bytes)
	}
	fate := "garbage"
	if deleted {
		fate = "deleted"
	}
	text := strings.Join([]string{line("live", result.Live), line("recent", result.Recent), line(fate, result.Garbage)}, "\n")
	var err error
	if listed && !a.json {
		err = a.stdout.Flush()
		a.warn("%s", text)
	} else {
		err = a.resultNow(struct {
			dag.Collected
			Deleted bool `json:"deleted"`
		}{result, deleted}, text)
	}
	if !deleted && !a.json && result.Garbage.Blocks > 0 {
		a.warn("nothing was deleted; --delete does that")
	}
	return err
}
