package journal

import (
	"encoding/json"
	"slices"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/logs"
)

const (
	progressFile    = backend.TempDir + "/caslfs-progress"
	maxProgressFile = 64 << 20
	// wholeDir is no file's name.
	wholeDir = "/"
)

// progress is how far recovery has got, so that short-lived commands finish it between them.
type progress struct {
	// Owners are those whose windows it covers.
	Owners []string `json:"owners"`
	// Dirs has, for each directory begun, wholeDir or the name up to which, in
	// sorted order, all suspects are durable or durably gone.
	Dirs map[string]string `json:"dirs"`
}

// loadProgress starts afresh unless the file is whole and covers all the crashes.
func (j *Journal) loadProgress(crashes []crash) progress {
	var saved progress
	if text, err := j.tree.ReadFile(progressFile, maxProgressFile); err != nil || json.Unmarshal(text, &saved) != nil {
		saved = progress{}
	}
	var p progress
	for _, c := range crashes {
		p.Owners = append(p.Owners, c.owner)
		if !slices.Contains(saved.Owners, c.owner) {
			saved.Dirs = nil
		}
	}
	p.Dirs = saved.Dirs
	return p
}

// saveProgress must follow a barrier.
func (j *Journal) saveProgress(p progress) {
	text, err := json.Marshal(p)
	if err == nil {
		err = j.tree.WriteFile(progressFile, text)
	}
	if err != nil {
		logs.Get().Debug("could not save the progress of recovery", "error", err)
	}
}
