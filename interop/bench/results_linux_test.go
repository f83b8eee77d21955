package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// The sides that every table has.
const (
	theirs     = "stock"
	oursFlatFS = "flatfs"
	oursCASL   = "casl"
	pebbleSide = "pebble"
)

const (
	libraryTable = "library"
	kuboTable    = "kubo"
	scaleTable   = "scale"
)

// row is one piece of work on one file system.
type row struct {
	Table, Name, FileSystem string
	Goals                   []goal
	Samples                 map[string][]float64
}

// goal says that Side should be Ratio times as fast as Against. A Ratio of 0 only compares them.
type goal struct {
	Side, Against string
	Ratio         float64
}

var results []*row

func newRow(table, name, fileSystem string, target float64) *row {
	return &row{table, name, fileSystem, []goal{{oursFlatFS, theirs, target}}, map[string][]float64{}}
}

func (r *row) add(side string, sample float64) { r.Samples[side] = append(r.Samples[side], sample) }

func (r *row) median(side string) float64 {
	sorted := slices.Sorted(slices.Values(r.Samples[side]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *row) ratio(g goal) float64 { return r.median(g.Against) / r.median(g.Side) }

// cell is a median, and half the range as a share of it.
func (r *row) cell(side string) string {
	samples := r.Samples[side]
	if len(samples) == 0 {
		return ""
	}
	median := r.median(side)
	text := fmt.Sprintf("%.3g", median)
	if median >= 999.5 {
		text = fmt.Sprintf("%.0f", median)
	}
	if len(samples) > 1 {
		text += fmt.Sprintf(" ±%.0f%%", (slices.Max(samples)-slices.Min(samples))/2/median*100)
	}
	return text
}

func (r *row) report(b *testing.B) {
	results = append(results, r)
	var cells []string
	for _, side := range slices.Sorted(maps.Keys(r.Samples)) {
		cells = append(cells, side+" "+r.cell(side))
	}
	for _, g := range r.Goals {
		cells = append(cells, fmt.Sprintf("%s/%s %s", g.Side, g.Against, r.verdict(g)))
	}
	b.ReportMetric(0, "ns/op")
	fmt.Printf("\n> %s, %s: %s\n", r.Name, r.FileSystem, strings.Join(cells, "; "))
}

func (r *row) verdict(g goal) string {
	text := fmt.Sprintf("%.2fx", r.ratio(g))
	switch {
	case g.Ratio == 0:
		return text
	case r.ratio(g) < g.Ratio:
		return fmt.Sprintf("%s, **under** %gx", text, g.Ratio)
	}
	return fmt.Sprintf("%s, over %gx", text, g.Ratio)
}

// TestMain writes the docs if $CASLFS_BENCH_RESULTS names a file. That file
// keeps the samples, so a run of some benchmarks replaces only their rows.
func TestMain(m *testing.M) {
	status := m.Run()
	if path := os.Getenv("CASLFS_BENCH_RESULTS"); path != "" && status == 0 {
		if err := publish(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

func publish(path string) error {
	var rows []*row
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &rows)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, r := range results {
		same := func(old *row) bool {
			return old.Table == r.Table && old.Name == r.Name && old.FileSystem == r.FileSystem
		}
		if at := slices.IndexFunc(rows, same); at >= 0 {
			rows[at] = r
		} else {
			rows = append(rows, r)
		}
	}
	if text, err = json.Marshal(rows); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, text, 0o644), writeTables(rows), writeChart(rows))
}
