package conformance

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// examplesShown is how many cases a short table gives for each row.
const examplesShown = 2

// WriteTable writes the report for people: counts, differences, and the cases that
// did not pass. Unless all is set it gives only the first few of each row.
func (r *Report) WriteTable(w io.Writer, all bool) error {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "PROFILE\tOPERATION\tPASS\tFAIL\tSKIP")
	for _, g := range r.groups() {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%4d\t%4d\t%4d\n", g.results[0].Profile, g.results[0].Op, g.Passed, g.Failed, g.Skipped)
	}
	_ = table.Flush() // a buffer takes everything

	if !r.Conforms {
		out.WriteByte('\n')
	}
	for _, g := range r.groups() {
		for _, status := range []Status{Fail, Skip} {
			results := slices.DeleteFunc(slices.Clone(g.results), func(result Result) bool { return result.Status != status })
			for i, result := range results {
				if i == examplesShown && !all {
					fmt.Fprintf(&out, "     and %d more\n", len(results)-i)
					break
				}
				fmt.Fprintf(&out, "%s %s\n     %s\n", strings.ToUpper(string(status)), result.ID, strings.ReplaceAll(result.Detail, "\n", "\n     "))
			}
		}
	}
	if len(r.Differences) > 0 {
		out.WriteString("\nCASES  HOW IT DIFFERS\n")
	}
	for _, difference := range r.Differences {
		fmt.Fprintf(&out, "%5d  %s\n", difference.Cases, difference.Text)
	}

	verdict := "does not conform"
	if r.Conforms {
		verdict = "conforms"
	}
	fmt.Fprintf(&out, "\n%s %s: %d passed, %d failed, %d skipped\n", r.Adapter, verdict, r.Passed, r.Failed, r.Skipped)
	_, err := out.WriteTo(w)
	return err
}
