// Package journal lets files get their names before their bytes are durable, and
// finds the ones that a power cut then leaves torn. It holds no data: only the
// span of time in which such files were made, called the dirty window.
//
// A writer follows these steps.
//
//  1. Before its first change it makes a session file in the temp directory, and
//     keeps it locked (session.go). So a session file that is not locked belongs
//     to a writer that died.
//  2. Before it names an unflushed file, it durably records a window in the session
//     file. It creates, names and notes the file inside the window (window.go).
//  3. Each barrier marks the time, flushes every file noted before the mark, and
//     then moves the window's start to the mark. If no one has written since, it
//     closes the window instead.
//  4. A clean Close removes the session file.
//
// So at every moment, each file with a name is either durable or was created in a
// window that is on the drive. Whoever finds a dead writer's window recovers.
//
//  5. The session file is renamed, to show that it awaits recovery (scan.go).
//  6. A file created in the window is a suspect. It is checked before each use,
//     and counts as absent if it is torn (suspect.go).
//  7. A pass in the background removes the torn files and flushes the other
//     suspects. Only then does it remove the window (recover.go). If it is cut
//     short, it saves how far it got (progress.go).
//
// Recovery skips a file on two grounds only: its own time of creation, and proof
// that the page cache which held it is still there. Times of directories and inode
// numbers can change behind our back, and prove nothing by themselves. A window is
// dropped unchecked only in a copy of the store, where every file is new (scan.go).
//
// Several processes may recover at once, and any may be cut off at any step.
package journal

import (
	"context"

	"github.com/caslfs/flatfs/internal/disk/commit"
	"github.com/caslfs/flatfs/internal/disk/tree"
)

// Env is what recovery needs of the rest of the back end.
type Env struct {
	// Dirs lists the root's visible directories.
	Dirs func(ctx context.Context) ([]string, error)
	// RemoveIf removes a file if condition agrees while no one can replace the file.
	RemoveIf func(ctx context.Context, path string, condition func() (bool, error)) error
	// InvalidateUsage records that a writer died, perhaps with changes unsaved. It must not wait.
	InvalidateUsage func() error
}

// Journal is one writer's session and window, and its recovery from the crashes of others.
type Journal struct {
	tree    *tree.Tree
	commits *commit.Committer
	env     Env

	session  session
	window   window
	recovery recovery
}

// New returns a Journal, which writes nothing until it is asked to.
func New(t *tree.Tree, commits *commit.Committer, env Env) *Journal {
	j := &Journal{tree: t, commits: commits, env: env, session: session{tree: t}}
	commits.SetJournal(j)
	return j
}

// Active implements [commit.Journal].
func (j *Journal) Active() bool { return j.window.recorded.open() || j.recovery.doubts.Load() != nil }
