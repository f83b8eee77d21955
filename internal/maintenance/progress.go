package maintenance

// Progress hears how a long job is going.
type Progress interface {
	// Start begins a phase, and ends the one before. The total is 0 if unknown.
	Start(phase string, total int64)
	// Add counts files. It is called from several goroutines.
	Add(files int64)
}

// Quiet is the Progress that tells no one.
type Quiet struct{}

// Start implements [Progress].
func (Quiet) Start(string, int64) {}

// Add implements [Progress].
func (Quiet) Add(int64) {}
