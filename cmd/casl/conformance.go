package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/conformance/adapters/caslfs"
	"github.com/caslfs/flatfs/vectors"
)

func (a *app) conformanceCommand() *cobra.Command {
	var (
		opts     conformance.Options
		profiles []string
		junit    string
		all      bool
	)
	command := &cobra.Command{
		Use:   "conformance -- ADAPTER...",
		Short: "Grade an implementation of FlatFS or CASL",
		Long: `Grade an implementation of FlatFS or CASL against the test vectors. ADAPTER is a
command that answers JSON lines on stdin, as docs/conformance.md describes.

Profiles:
  flatfs      what Kubo does
  dasl        CASL for DASL CID strings only
  casl        the CASL proposal
  additions   the marker, name limits, lookup across codecs, listing
  detection   telling the layouts apart

The exit status is 0 only if every case passes. A skip is not a pass.`,
		Example: `  casl conformance -- casl adapter
  casl conformance --profile casl,flatfs --junit report.xml -- node adapter.mjs`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the adapter's command after --")
			}
			if a.json && junit == "-" {
				return errors.New("--json and --junit cannot both go to stdout")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			for _, profile := range profiles {
				opts.Profiles = append(opts.Profiles, vectors.Profile(strings.ToLower(strings.TrimSpace(profile))))
			}
			report, err := conformance.Run(command.Context(), args, opts)
			if err != nil {
				return err
			}
			if a.json {
				err = a.result(report, "")
			} else if junit != "-" {
				err = report.WriteTable(a.stdout, all)
			}
			if err == nil && junit != "" {
				err = a.writeOutput(junit, report.WriteJUnit)
			}
			if err == nil && !report.Conforms {
				return errNo
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringSliceVarP(&profiles, "profile", "p", nil, "the profiles to run (default: those that the adapter claims)")
	flags.DurationVar(&opts.Timeout, "timeout", conformance.DefaultTimeout, "how long to wait for each answer")
	flags.StringVar(&junit, "junit", "", "also write JUnit XML to this file, or only that to stdout if it is -")
	flags.BoolVar(&all, "all", false, "print every case that did not pass, not just the first few")
	var names []string
	for _, profile := range conformance.Profiles() {
		names = append(names, string(profile))
	}
	completeFrom(command, "profile", names...)
	return a.reporting(command)
}

func (a *app) adapterCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "adapter",
		Short: "Answer the conformance suite's requests",
		Long: `Answer the conformance suite's requests with this implementation: one JSON object
a line on stdin, and one in reply on stdout.`,
		Example: `  casl conformance -- casl adapter
  echo '{"id":1,"op":"shard","shard":"next-to-last/2","name":"abcdef"}' | casl adapter`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Not through the buffer of a.stdout, since the runner waits for each answer.
			return conformance.Serve(command.Context(), a.stdin(), command.OutOrStdout(), caslfs.Answer)
		},
	}
}
