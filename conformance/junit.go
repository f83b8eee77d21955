package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a suite for each row of the table.
func (r *Report) WriteJUnit(w io.Writer) error {
	counts := func(name string, t Tally) junitCounts { return junitCounts{name, t.Total(), t.Failed, t.Skipped} }
	report := junitReport{junitCounts: counts(r.Adapter, r.Tally)}
	for _, g := range r.groups() {
		suite := junitSuite{junitCounts: counts(fmt.Sprintf("%s.%s", g.results[0].Profile, g.results[0].Op), g.Tally)}
		for _, result := range g.results {
			c := junitCase{Name: result.ID, Class: suite.Name}
			message := &junitMessage{result.Detail, strings.Join(result.Differences, "\n")}
			switch result.Status {
			case Fail:
				c.Failure = message
			case Skip:
				c.Skipped = message
			}
			suite.Cases = append(suite.Cases, c)
		}
		report.Suites = append(report.Suites, suite)
	}
	content, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, content)
	}
	return err
}
