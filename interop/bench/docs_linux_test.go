package bench

import (
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

const (
	docsPage  = "../../docs/performance.md"
	docsChart = "../../docs/performance.svg"
)

// rowsOf keeps the order of first appearance, with a work's file systems together.
func rowsOf(all []*row, table string) []*row {
	rows := slices.DeleteFunc(slices.Clone(all), func(r *row) bool { return r.Table != table })
	first := func(r *row) int { return slices.IndexFunc(all, func(o *row) bool { return o.Name == r.Name }) }
	slices.SortStableFunc(rows, func(a, b *row) int { return first(a) - first(b) })
	return rows
}

func markdown(rows []*row, sides, headings []string) string {
	var out strings.Builder
	line := func(cells ...string) { out.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	line(headings...)
	line(slices.Repeat([]string{"---"}, len(headings))...)
	for i, r := range rows {
		cells := []string{r.Name, r.FileSystem}
		if i > 0 && rows[i-1].Name == r.Name {
			cells[0] = ""
		}
		for _, side := range sides {
			cells = append(cells, r.cell(side))
		}
		var verdicts []string
		for _, g := range r.Goals {
			if r.Table == kuboTable {
				verdicts = append(verdicts, g.label()+": "+r.verdict(g))
			} else {
				verdicts = append(verdicts, r.verdict(g))
			}
		}
		line(append(cells, strings.Join(verdicts, "<br>"))...)
	}
	return out.String()
}

func (g goal) label() string {
	if g.Side == caslCommand {
		return "`casl` / " + g.Against
	}
	return "ours / " + strings.TrimPrefix(g.Against, "stock ")
}

// writeTables replaces what stands between <!-- name --> and <!-- end -->.
func writeTables(all []*row) error {
	page, err := os.ReadFile(docsPage)
	if err != nil {
		return err
	}
	text := string(page)
	for table, content := range map[string]string{
		libraryTable: markdown(rowsOf(all, libraryTable), librarySides,
			[]string{"Work", "FS", "go-ds-flatfs", "Ours, FlatFS", "Ours, CASL", "Pebble", "FlatFS against go-ds-flatfs"}),
		kuboTable: markdown(rowsOf(all, kuboTable), kuboSides,
			[]string{"Job", "FS", "Stock", "`sync:true`", "`HashOnRead`", "Pebble", "Ours, FlatFS", "Ours, CASL", "`casl`", "Ratios"}),
		scaleTable: markdown(rowsOf(all, scaleTable), scaleSides,
			[]string{"Job", "FS", "ms at 100,000", "ms at 1,000,000, or for the blob", "Peak MiB", "Time per block, large over small"}),
	} {
		opening := "<!-- " + table + " -->\n"
		before, rest, opened := strings.Cut(text, opening)
		_, after, closed := strings.Cut(rest, "<!-- end -->")
		if !opened || !closed {
			return fmt.Errorf("%s has no place for the %s table", docsPage, table)
		}
		text = before + opening + content + "<!-- end -->" + after
	}
	return os.WriteFile(docsPage, []byte(text), 0o644)
}

// writeChart draws the library's rows that have a target, on a log scale.
func writeChart(all []*row) error {
	const left, perDoubling, barHeight = 420, 90, 11
	x := func(ratio float64) float64 { return left + perDoubling*math.Log2(ratio) }
	colours := map[string]string{"ext4": "#2b6cb0", "xfs": "#dd8a1e", "none": "#718096"}
	var bars strings.Builder
	y, last := 40, ""
	for _, r := range rowsOf(all, libraryTable) {
		g := r.Goals[0]
		if g.Ratio == 0 {
			continue
		}
		if r.Name != last {
			y, last = y+8, r.Name
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-40, y+barHeight+2, html.EscapeString(r.Name))
		}
		end := x(r.ratio(g))
		fmt.Fprintf(&bars, `<rect x="%.0f" y="%d" width="%.0f" height="%d" fill="%s"/>`, min(left, end), y, math.Abs(end-left), barHeight, colours[r.FileSystem])
		fmt.Fprintf(&bars, `<path d="M%.0f %dv%d" stroke="black" stroke-width="2"/>`, x(g.Ratio), y, barHeight+1)
		fmt.Fprintf(&bars, `<text x="%.0f" y="%d" font-size="10">%.2f</text>`+"\n", max(end, x(g.Ratio))+5, y+barHeight-2, r.ratio(g))
		y += barHeight + 1
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="920" height="%d" font-family="sans-serif" font-size="12">`+"\n", y+30)
	fmt.Fprintf(&out, `<rect width="100%%" height="100%%" fill="white"/><text x="10" y="20">Times as fast as go-ds-flatfs on `+
		`<tspan fill="%s">ext4</tspan> and <tspan fill="%s">XFS</tspan>. The black marks are the targets.</text>`+"\n", colours["ext4"], colours["xfs"])
	for ratio := 1.0; ratio <= 32; ratio *= 2 {
		fmt.Fprintf(&out, `<path d="M%.0f 40V%d" stroke="#ccc"/><text x="%.0f" y="%d" text-anchor="middle">%gx</text>`+"\n", x(ratio), y+4, x(ratio), y+20, ratio)
	}
	return os.WriteFile(docsChart, []byte(out.String()+bars.String()+"</svg>\n"), 0o644)
}
