package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"
	"github.com/mattn/go-isatty"

	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/outfile"
)

// warn writes a message to stderr. It is safe for concurrent use.
func (a *app) warn(format string, args ...any) {
	a.stderrLock.Lock()
	defer a.stderrLock.Unlock()
	for line := range strings.SplitSeq(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n") {
		_, _ = fmt.Fprintln(a.stderr, "casl:", printable(line))
	}
}

// result prints one result: value with --json, or else a line of text.
func (a *app) result(value any, text string) error {
	if a.json {
		return json.NewEncoder(a.stdout).Encode(value)
	}
	_, _ = a.stdout.WriteString(text)
	return a.stdout.WriteByte('\n') // a bufio.Writer repeats its first error
}

// resultNow is result for when the next one may be hours away, or a message follows.
func (a *app) resultNow(value any, text string) error {
	return cmp.Or(a.result(value, text), a.stdout.Flush())
}

// printable escapes what a terminal would act on. Use it for every name that
// comes from a file system or a DAG.
func printable(text string) string { return display.Escaped(text, '\t') }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// writeOutput runs write on stdout if path is "" or "-". Otherwise the file
// appears, or is replaced, only once it is complete and durable.
func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.stdout)
	}
	return outfile.Write(path, write)
}

// fileLine is a result about one file.
type fileLine struct {
	Action string `json:"action,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Path   string `json:"path"`
	CID    string `json:"cid,omitempty"`
	To     string `json:"to,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func (a *app) printLine(line fileLine, fields ...string) error {
	for i, field := range fields {
		fields[i] = strings.ReplaceAll(printable(field), "\t", `\t`)
	}
	return a.resultNow(line, strings.TrimRight(strings.Join(fields, "\t"), "\t"))
}

func cidText(c cid.Cid) string {
	if !c.Defined() {
		return ""
	}
	return c.String()
}

// countsText is "2 corrupt, 1 stray".
func countsText[K ~string](counts map[K]int64) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[key], key))
	}
	return strings.Join(parts, ", ")
}
