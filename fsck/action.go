package fsck

// Action is what a repair does about a finding.
type Action string

// The actions.
const (
	// Moved is a block taken to where it belongs.
	Moved Action = "moved"
	// Rebuilt is a marker, or the record of the codecs, written from the names.
	Rebuilt Action = "rebuilt"
	// Recounted is a usage figure put right.
	Recounted Action = "recounted"
	// Restored is a block replaced by a healthy copy.
	Restored Action = "restored"
	// SetAside is a file that is no block, or a spare one, moved to the quarantine.
	SetAside Action = "set-aside"
	// Quarantined is a block that could not be restored, and is now absent.
	Quarantined Action = "quarantined"
	// Held is Quarantined with a placeholder, for a block that may have children.
	Held Action = "held"
	// Dropped is a block, lost earlier, that [RepairOptions.Drop] has given up.
	Dropped Action = "dropped"
	// Left is a file or directory that could not be read, and stays as it is.
	Left Action = "left"
)

// Step is one thing that a repair did.
type Step struct {
	Action Action
	// Finding has no Kind for a block that an earlier repair lost.
	Finding
	// To is where the file's bytes went, if they went anywhere.
	To string
}

// Outcome sums up a repair.
type Outcome struct {
	// Report is the state before.
	Report
	Actions map[Action]int64
}

// Mended says that the repair found no damage that it could not undo.
func (o Outcome) Mended() bool { return o.Actions[Quarantined]+o.Actions[Held]+o.Actions[Left] == 0 }
