// Package fsck describes, verifies and repairs stores, without Kubo.
package fsck

import "github.com/caslfs/flatfs/internal/maintenance"

// Progress hears how a long job is going: Start(phase, total) begins a phase,
// whose total is 0 if unknown, and Add(n) counts files from any goroutine.
type Progress = maintenance.Progress
