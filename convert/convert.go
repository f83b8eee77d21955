package convert

import (
	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// Progress receives the progress of a long job: Start(phase, total) begins a phase,
// whose total is 0 if unknown, and Add(n) counts files from any goroutine.
type Progress = maintenance.Progress

// Options configures a conversion. Only To is needed.
type Options struct {
	To flatfs.Layout
	// Roots are walked to learn each block's codec, for its CASL name. Other
	// blocks whose names hold none become raw. A resumed conversion goes on with
	// what the first run learnt, and ignores Roots.
	Roots []cid.Cid
	// SkipVerify uploads blocks unchecked, for wrappers that encrypt or compress values.
	SkipVerify bool
	// Fallback is the source's layout where it has no marker and its names leave that open.
	Fallback flatfs.Layout
	// Commit runs when every block is in place, before the store opens again. It
	// is for records outside the store, and may run again after an interruption.
	Commit func() error
	// Note is called for each file that is not converted, one at a time.
	Note     func(path, what string)
	Progress Progress
}

// Result sums up a conversion, with the runs before it if it was resumed.
type Result struct {
	From, To flatfs.Layout
	Resumed  bool
	// Undone says that an unfinished conversion was reversed. To is then the layout that the store went back to.
	Undone bool
	// Blocks is the number of block files.
	Blocks int64
	// Named have their true codec in their CASL name, and Raw were called raw
	// for want of one. Both are 0 in FlatFS.
	Named, Raw int64
	// Unwalked is the number of nodes below the roots that are missing, damaged or of an unknown codec.
	Unwalked int64
	// Strays are no blocks, and Unnamed have a key that the new layout has no
	// name for. Both stay where they were. No conversion begins while there are Unnamed.
	Strays, Unnamed int64
}
