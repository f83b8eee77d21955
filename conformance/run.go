// Package conformance grades any implementation of the FlatFS and CASL layouts
// against the test vectors. It talks to a small adapter in JSON lines, as
// docs/conformance.md describes, and uses none of this module's naming code.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caslfs/flatfs/vectors"
)

const (
	// DefaultTimeout is long enough for `go run` to build a small adapter.
	DefaultTimeout = 30 * time.Second
	// maxFaults bounds the time that a broken adapter takes.
	maxFaults = 3
)

// Options configures a run.
type Options struct {
	// Profiles defaults to those that the adapter claims.
	Profiles []vectors.Profile
	// Timeout is for each answer; 0 means [DefaultTimeout].
	Timeout time.Duration
}

// Profiles is all of them, in the order that they run.
func Profiles() []vectors.Profile {
	return []vectors.Profile{vectors.FlatFS, vectors.DASL, vectors.CASL, vectors.Additions, vectors.Detecting}
}

// Run grades the adapter that a command starts. What the adapter does wrong is
// in the report. An error means that the suite could not run.
func Run(ctx context.Context, command []string, opts Options) (*Report, error) {
	if len(command) == 0 {
		return nil, errors.New("no adapter command given")
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, fmt.Errorf("start the adapter: %w", err)
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("the timeout %s is negative", opts.Timeout)
	}
	adapter := &program{command: command, timeout: cmp.Or(opts.Timeout, DefaultTimeout)}
	defer adapter.close()
	return run(ctx, adapter.call, filepath.Base(command[0]), opts.Profiles)
}

// RunHandler is Run for an adapter in this process. It has no timeout.
func RunHandler(ctx context.Context, handle Handler, opts Options) (*Report, error) {
	call := func(ctx context.Context, request Request) (Response, error) { return handle(ctx, request), nil }
	return run(ctx, call, "adapter", opts.Profiles)
}

// caller fails if the adapter hangs, dies or breaks the protocol.
type caller func(context.Context, Request) (Response, error)

var hello = Request{Op: OpHello, Protocol: ProtocolVersion}

func run(ctx context.Context, call caller, name string, profiles []vectors.Profile) (*Report, error) {
	if err := checkProfiles(profiles); err != nil {
		return nil, err
	}
	greeting, err := call(ctx, hello)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	report := &Report{Adapter: plain(cmp.Or(greeting.Name, name)), Differences: []Difference{}}
	if err == nil {
		profiles, err = chooseProfiles(greeting, profiles)
	}
	if err != nil {
		report.add(Result{ID: "protocol/hello", Profile: "protocol", Op: OpHello, Status: Fail, Detail: plain(err.Error())})
		return report, nil
	}

	scratch, err := os.MkdirTemp("", "casl-conformance-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if scratch, err = filepath.Abs(scratch); err != nil {
		return nil, err
	}
	r := runner{call: call}
	for i, c := range plan(vectors.Load(), profiles) {
		v, err := r.try(ctx, c, filepath.Join(scratch, strconv.Itoa(i)))
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		report.add(Result{
			ID:      fmt.Sprintf("%s/%s/%s", c.profile, c.request.Op, strings.TrimPrefix(c.ID, string(c.profile)+"-")),
			Profile: c.profile, Op: c.request.Op, Section: c.Section,
			Status: v.status, Detail: plain(v.detail), Differences: v.differences,
		})
	}
	return report, nil
}

func checkProfiles(profiles []vectors.Profile) error {
	for _, profile := range profiles {
		if !slices.Contains(Profiles(), profile) {
			return fmt.Errorf("unknown profile %.40q: want some of %s", profile, Profiles())
		}
	}
	return nil
}

func chooseProfiles(greeting Response, asked []vectors.Profile) ([]vectors.Profile, error) {
	switch {
	case greeting.Error != "":
		return nil, errors.New(refusalText(greeting))
	case len(asked) > 0:
		return asked, nil
	case len(greeting.Profiles) == 0:
		return nil, fmt.Errorf(`the answer claims no "profiles": want some of %s`, Profiles())
	}
	return greeting.Profiles, checkProfiles(greeting.Profiles)
}

type runner struct {
	call   caller
	faults int
}

func (r *runner) try(ctx context.Context, c check, dir string) (verdict, error) {
	if r.faults >= maxFaults {
		return verdict{status: Skip, detail: fmt.Sprintf("not run: the adapter broke down %d times", maxFaults)}, nil
	}
	if c.files != nil {
		if err := writeTree(dir, c.files); err != nil {
			return verdict{}, err
		}
		c.request.Dir = dir
	}
	response, err := r.call(ctx, c.request)
	if err != nil {
		r.faults++
		return failure("%v", err), nil
	}
	return c.evaluate(response, dir), nil
}
