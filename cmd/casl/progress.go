package main

import (
	"time"

	"github.com/cheggaaa/pb/v3"

	"github.com/caslfs/flatfs/internal/maintenance"
)

// unit is what a progress bar counts.
type unit bool

const (
	inBlocks unit = false
	inBytes  unit = true
)

// progress shows a job's rate and time left on a terminal, and nothing elsewhere.
// Its methods are safe for concurrent use.
type progress struct{ bar *pb.ProgressBar }

// startProgress starts a bar. The total may be 0 if unknown. Call done when the job ends.
func (a *app) startProgress(label string, total int64, counts unit) progress {
	if !isTerminal(a.stderr) {
		return progress{}
	}
	const template = `{{string . "label"}} {{counters .}} {{if .Total}}{{bar .}} {{percent .}} {{end}}` +
		`{{speed . "%s/s" ""}} {{if .Total}}{{rtime . "%s left" "" ""}}{{end}}`
	bar := pb.New64(total).SetTemplateString(template).SetWriter(a.stderr).SetRefreshRate(200 * time.Millisecond)
	return progress{bar.Set("label", label).Set(pb.Bytes, bool(counts)).Set(pb.CleanOnFinish, true).Start()}
}

func (p progress) add(n int64) {
	if p.bar != nil {
		p.bar.Add64(n)
	}
}

// Write counts bytes.
func (p progress) Write(data []byte) (int, error) {
	p.add(int64(len(data)))
	return len(data), nil
}

func (p progress) done() {
	if p.bar != nil {
		p.bar.Finish()
	}
}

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
func withPhases[T any](a *app, job func(maintenance.Progress) (T, error)) (T, error) {
	if !isTerminal(a.stderr) {
		return job(nil)
	}
	p := &phases{app: a}
	defer func() { p.bar.done() }()
	return job(p)
}
