// Package fsck describes, verifies and repairs stores, without Kubo.
//
// [Stat] reads only names and sizes. [Verify] checks the files that a store needs
// to open, then hashes every other file, and reports each that is not a healthy
// block in its place as a [Finding].
//
// [Repair] makes the same scan, and then acts on the findings:
//
//  1. It rebuilds the marker and the codec table from the files' names.
//  2. It moves each healthy block that is out of place to its canonical path.
//  3. It restores each damaged block from the first [Source] with a healthy copy.
//  4. It lists the others in [LostFile], and takes their files out. One that may
//     have children leaves a placeholder, at which Kubo's GC stops.
//  5. It takes away a second marker and temporary files, and shortens a codec
//     table that is too long.
//
// No step destroys bytes, and each leaves the evidence that a later run needs, so
// a repair may be cut off anywhere. What cannot be read is left as it is, and so is
// anything whose repair depends on it.
package fsck

import "github.com/caslfs/flatfs/internal/maintenance"

// Progress receives the progress of a long job: Start(phase, total) begins a phase,
// whose total is 0 if unknown, and Add(n) counts files from any goroutine.
type Progress = maintenance.Progress
