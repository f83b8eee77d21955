package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/internal/admin"
	"github.com/caslfs/flatfs/internal/location"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// maxConvertNotes is how many unconverted files are named.
const maxConvertNotes = 20

func (a *app) convertCommand() *cobra.Command {
	var (
		flags layoutFlags
		roots []string
		undo  bool
		opts  convert.Options
	)
	command := &cobra.Command{
		Use:   "convert --to casl|flatfs [DEST]",
		Short: "Change the store's layout or shard function",
		Long: `Change the store's layout or shard function, in place by renaming. With DEST, leave
the store as it is and fill DEST, by hard links if it is on the same file system.
The store may also be Helia's, have no marker, or be a flat folder of CIDs.

It checks first that there is enough space. If it is interrupted, nothing opens
the half-made store: the same command finishes it, and --undo reverses it.
In a Kubo repo the node must be stopped; its config and datastore_spec are
updated. Only a Kubo built with this module reads CASL.

FlatFS keeps no codecs. --roots walks the DAGs to give blocks their true CASL
names, and the rest are called raw. Every block is still found by any of its CIDs.`,
		Example: `  casl --store ~/.ipfs convert --to flatfs --shard next-to-last/3
  ipfs pin ls -t recursive | casl --store ~/.ipfs convert --to casl --roots - /srv/blocks
  casl convert --to casl s3://bucket/prefix
  casl --store ~/.ipfs convert --undo`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if !undo { // which may be added to the command that it reverses
				if !command.Flags().Changed("to") {
					return errors.New("say which layout with --to casl or --to flatfs")
				}
				if opts.To, err = flags.layout(); err != nil {
					return err
				}
			}
			source, err := a.location()
			if err != nil {
				return err
			}
			target := source
			if len(args) > 0 {
				if target, err = a.resolve(args[0]); err != nil {
					return err
				}
			}
			// Before the repo is locked, since Kubo may be writing the list.
			if len(roots) > 0 {
				// The walk's tables are large and quick to scan, so the heap need not double.
				defer debug.SetGCPercent(debug.SetGCPercent(20))
				if opts.Roots, err = a.listedRoots(nil, roots); err != nil {
					return fmt.Errorf("%w\nleave --roots out to call every block raw, or to finish an interrupted conversion", err)
				}
			}
			return a.convert(command.Context(), source, target, undo, opts)
		},
	}
	flags.register(command, "to", "")
	command.Flags().StringArrayVar(&roots, "roots", nil, "a file of root CIDs (- for stdin), such as the output of \"ipfs pin ls\"; may be repeated")
	command.Flags().BoolVar(&undo, "undo", false, "reverse the unfinished conversion of the store, or of DEST")
	command.Flags().BoolVar(&opts.SkipVerify, "no-verify", false, "upload to a bucket without hashing, for values that a wrapper has encrypted")
	return a.reporting(command)
}

func (a *app) convert(ctx context.Context, source, target location.Location, undo bool, opts convert.Options) error {
	notes := 0
	opts.Note = func(path, what string) {
		if notes++; notes <= maxConvertNotes {
			a.warn("%q %s", path, what)
		}
	}
	result, err := withPhases(a, func(progress maintenance.Progress) (convert.Result, error) {
		if opts.Progress = progress; undo {
			return admin.Undo(ctx, target, opts)
		}
		return admin.Convert(ctx, source, target, opts)
	})
	if err != nil {
		if advice := unfinishedAdvice(ctx, target); advice != "" && ctx.Err() != nil {
			a.warn("%s", advice) // an interrupted command's error is not printed
		} else if advice != "" {
			err = fmt.Errorf("%w\n%s", err, advice)
		}
		return err
	}
	if result.Unwalked > 0 {
		a.warn("%d nodes of the DAGs are missing, damaged or of an unknown codec, so the blocks below them may be called raw", result.Unwalked)
	}
	if target.Repo != nil && result.To.Format == flatfs.CASL && !result.Undone {
		a.warn("the repo now needs a Kubo with the casl datastore; `casl convert --to flatfs` gives it back to stock Kubo")
	}
	return a.printConversion(result)
}

func (a *app) printConversion(r convert.Result) error {
	text := fmt.Sprintf("%s -> %s: %d blocks", r.From, r.To, r.Blocks)
	if r.Undone {
		text = fmt.Sprintf("reversed; the store is %s: %d blocks", r.To, r.Blocks)
	}
	if r.To.Format == flatfs.CASL {
		text += fmt.Sprintf(", %d with their true codec and %d called raw", r.Named, r.Raw)
	}
	if left := r.Strays + r.Unnamed; left > 0 {
		text += fmt.Sprintf("; %d other files not converted", left)
	}
	return a.result(struct {
		From     string `json:"from"`
		To       string `json:"to"`
		Resumed  bool   `json:"resumed"`
		Undone   bool   `json:"undone"`
		Blocks   int64  `json:"blocks"`
		Named    int64  `json:"named"`
		Raw      int64  `json:"raw"`
		Unwalked int64  `json:"unwalked"`
		Strays   int64  `json:"strays"`
		Unnamed  int64  `json:"unnamed"`
	}{r.From.String(), r.To.String(), r.Resumed, r.Undone, r.Blocks, r.Named, r.Raw, r.Unwalked, r.Strays, r.Unnamed}, text)
}
