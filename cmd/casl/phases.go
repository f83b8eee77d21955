package main

import "github.com/caslfs/flatfs/internal/maintenance"

// phases shows one progress bar for each phase of a job.
type phases struct {
	app *app
	bar progress
}

func (p *phases) Start(phase string, total int64) {
	p.bar.done()
	p.bar = p.app.startProgress(phase, total, inBlocks)
}

func (p *phases) Add(files int64) { p.bar.add(files) }

// withPhases gives a job nil when no one is watching, which spares it the counting.
func (a *app) withPhases(job func(maintenance.Progress) error) error {
	if !isTerminal(a.stderr) {
		return job(nil)
	}
	p := &phases{app: a}
	defer func() { p.bar.done() }()
	return job(p)
}
