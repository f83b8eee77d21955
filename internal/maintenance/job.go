package maintenance

import "context"

// Progress receives the progress of a long job.
type Progress interface {
	// Start begins a phase, and ends the one before. The total is 0 if unknown.
	Start(phase string, total int64)
	// Add counts files. It is called from several goroutines.
	Add(files int64)
}

// StartPhase begins a phase, and returns its counter. progress may be nil.
func StartPhase(progress Progress, phase string, total int64) (add func(files int64)) {
	if progress == nil {
		return func(int64) {}
	}
	progress.Start(phase, total)
	return progress.Add
}

// RunSteps runs the steps of a job in order, until one fails.
func RunSteps(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
