package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"
)

// fileLine is a result about one file.
type fileLine struct {
	Action string `json:"action,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Path   string `json:"path"`
	CID    string `json:"cid,omitempty"`
	To     string `json:"to,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// printLine flushes, since the next line may be hours away.
func (a *app) printLine(line fileLine, fields ...string) error {
	for i, field := range fields {
		fields[i] = strings.ReplaceAll(printable(field), "\t", `\t`)
	}
	if err := a.result(line, strings.TrimRight(strings.Join(fields, "\t"), "\t")); err != nil {
		return err
	}
	return a.stdout.Flush()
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
