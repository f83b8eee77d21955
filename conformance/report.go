package conformance

import (
	"slices"

	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/vectors"
)

// Status is the outcome of a case.
type Status string

// A case is skipped if the adapter does not support it, or has broken down too often.
const (
	Pass Status = "pass"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Report is the outcome of a run. Its text holds no control characters but newlines.
type Report struct {
	Adapter string `json:"adapter"`
	// Conforms says that every case passed. A skip is not a pass.
	Conforms bool `json:"conforms"`
	Tally
	// Differences sums up the failures that have a familiar cause.
	Differences []Difference `json:"differences"`
	Results     []Result     `json:"results"`
}

// Result is the outcome of one case.
type Result struct {
	// ID is the profile, the operation and the vector's ID, with slashes between.
	ID          string          `json:"id"`
	Profile     vectors.Profile `json:"profile"`
	Op          Op              `json:"op"`
	Section     string          `json:"section,omitempty"`
	Status      Status          `json:"status"`
	Detail      string          `json:"detail,omitempty"`
	Differences []string        `json:"differences,omitempty"`
}

// Difference is a way in which the implementation departs from the specs.
type Difference struct {
	Text  string `json:"text"`
	Cases int    `json:"cases"`
}

// Tally counts results.
type Tally struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// Total is the number of cases.
func (t Tally) Total() int { return t.Passed + t.Failed + t.Skipped }

func (t *Tally) count(results ...Result) {
	for _, result := range results {
		switch result.Status {
		case Pass:
			t.Passed++
		case Fail:
			t.Failed++
		case Skip:
			t.Skipped++
		}
	}
}

func (r *Report) add(result Result) {
	r.Results = append(r.Results, result)
	r.count(result)
	r.Conforms = r.Passed == r.Total()
	for _, text := range result.Differences {
		if i := slices.IndexFunc(r.Differences, func(d Difference) bool { return d.Text == text }); i >= 0 {
			r.Differences[i].Cases++
		} else {
			r.Differences = append(r.Differences, Difference{text, 1})
		}
	}
}

// group is the results of one operation in one profile.
type group struct {
	Tally
	results []Result
}

func (r *Report) groups() (groups []group) {
	for i, result := range r.Results {
		if i == 0 || result.Profile != r.Results[i-1].Profile || result.Op != r.Results[i-1].Op {
			groups = append(groups, group{})
		}
		g := &groups[len(groups)-1]
		g.results = append(g.results, result)
		g.count(result)
	}
	return groups
}

// plain keeps an adapter's words from acting on a terminal.
func plain(text string) string { return display.Escaped(text, '\n') }
