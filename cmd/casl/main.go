// Command casl works with content-addressed block stores in the FlatFS and CASL layouts.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
	_ "github.com/caslfs/flatfs/internal/logs/golog" // GOLOG_LOG_LEVEL then covers the store as well as Boxo
)

// The exit statuses.
const (
	exitOK      = 0
	exitNo      = 1 // absent, damaged or not conforming
	exitFailure = 2
)

// errNo ends a command with exitNo, once it has printed the reason.
var errNo = errors.New("no")

// ballast makes the garbage collector run less often. The live heap of a command is
// so small that it would otherwise run every few blocks, which slows cat and
// export. The array is never written to, so it takes no physical memory.
var ballast atomic.Pointer[[16 << 20]byte]

func main() {
	time.AfterFunc(10*time.Millisecond, func() { ballast.Store(new([16 << 20]byte)) }) // a short command needs none
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(ctx, stdin, stdout, stderr)
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if flushErr := a.stdout.Flush(); flushErr != nil && (err == nil || errors.Is(err, errNo)) {
		err = flushErr
	}
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil:
		a.warn("interrupted")
		return exitFailure
	case errors.Is(err, errNo):
		return exitNo
	}
	a.warn("%v", err)
	if errors.Is(err, flatfs.ErrConverting) && command.Name() != "convert" { // which gives the advice itself
		a.adviseOnUnfinished(ctx)
	}
	if !a.started {
		a.warn("see `%s --help`", command.CommandPath())
	}
	if errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, flatfs.ErrCorrupt) {
		return exitNo
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "casl",
		Short: "Work with content-addressed block stores in the FlatFS and CASL layouts",
		Long: `Work with content-addressed block stores in the FlatFS and CASL layouts.

A CID may be given in any multibase, as /ipfs/CID, ipfs://CID, rasl://CID or a
gateway URL, or as a FlatFS key or a block's file name.

The exit status is 0 for success, 1 for "no" (absent, damaged, not conforming)
and 2 for misuse or failure.`,
		Example: `  casl put photo.jpg
  casl --store ~/.ipfs ls`,
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	root.PersistentFlags().StringVarP(&a.store, "store", "s", a.store,
		"a store's folder, a Kubo repo or s3://bucket/prefix; $"+storeVariable+" sets the default")
	_ = root.MarkPersistentFlagDirname("store")

	addGroup(root, "Blocks",
		a.initCommand(), a.putCommand(), a.getCommand(), a.hasCommand(), a.rmCommand(), a.lsCommand(), a.pathCommand())
	addGroup(root, "Files and CARs",
		a.addCommand(), a.catCommand(), a.extractCommand(), a.rootsCommand(), a.importCommand(), a.exportCommand(), a.gcCommand())
	addGroup(root, "Maintenance", a.statCommand(), a.verifyCommand(), a.repairCommand(), a.convertCommand())
	addGroup(root, "Other implementations", a.conformanceCommand(), a.adapterCommand())

	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
