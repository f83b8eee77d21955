package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/location"
)

const (
	storeVariable = "CASL_STORE"
	defaultStore  = ".casl"
)

// app is what the commands share.
type app struct {
	// stdin gives up a read when the command is interrupted.
	stdin func() io.Reader
	// stdout is flushed when the command ends.
	stdout     *bufio.Writer
	stderr     io.Writer
	stderrLock sync.Mutex
	// typing says that stdin is a terminal.
	typing bool
	// resolve finds a store and its Kubo repo, and gives up when the command is interrupted.
	resolve func(text string) (location.Location, error)

	store string
	json  bool
	// started is set once the arguments have been accepted.
	started bool
}

func newApp(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{
		stdin:   sync.OnceValue(func() io.Reader { return interruptible(ctx, stdin) }),
		stdout:  bufio.NewWriterSize(stdout, 64<<10),
		stderr:  stderr,
		typing:  isTerminal(stdin),
		resolve: func(text string) (location.Location, error) { return location.Resolve(ctx, text) },
		store:   cmp.Or(os.Getenv(storeVariable), defaultStore),
	}
}

// The ways that commands open a store.
var (
	toRead   = flatfs.Options{ReadOnly: true}
	toChange = flatfs.Options{}
	// toAdd flushes each block before it gets its name, so that even a power cut
	// in mid-command leaves nothing half-written for stock Kubo to find.
	toAdd = flatfs.Options{Create: true, Sync: true}
)

func (a *app) location() (location.Location, error) { return a.resolve(a.store) }

// withStore runs use on the store that --store names, and then closes it.
func (a *app) withStore(ctx context.Context, opts flatfs.Options, use func(*flatfs.Store) error) error {
	place, err := location.Parse(a.store) // not a.location, whose search for a claim costs a request
	if err != nil {
		return err
	}
	store, err := place.Open(ctx, opts)
	if err != nil {
		return err
	}
	err = use(store)
	if closeErr := store.Close(); closeErr != nil && (err == nil || errors.Is(err, errNo)) {
		return closeErr
	}
	return err
}

// reporting gives a command the --json flag.
func (a *app) reporting(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON, one object a line")
	return command
}

// completeFrom makes the shell offer a flag's values.
func completeFrom(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
