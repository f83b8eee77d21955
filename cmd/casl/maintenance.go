package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/fsck"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/location"
)

// withBackend runs use on a store's files, whatever state they are in. With
// opts.Exclusive, Kubo is kept out too.
func withBackend(ctx context.Context, place location.Location, opts flatfs.Options, use func(backend.Backend) error) error {
	var lockErr error
	if opts.Exclusive {
		var lock io.Closer
		if lock, lockErr = place.LockRepo(); lockErr == nil {
			defer func() { _ = lock.Close() }()
		} else if !backend.NoSpace(lockErr) {
			return lockErr
		}
	}
	b, err := place.Backend(ctx, opts)
	if err != nil {
		return err
	}
	if lockErr != nil {
		// No one holds a lock file that cannot be made, and no Kubo opens a store in mid-conversion.
		if _, err := b.Stat(ctx, layout.ConvertingFile); err != nil {
			return errors.Join(lockErr, b.Close())
		}
	}
	err = use(b)
	return cmp.Or(err, b.Close())
}

// declaredLayout is what a Kubo repo says of its store, or zero.
func declaredLayout(place location.Location) flatfs.Layout {
	if place.Repo == nil {
		return flatfs.Layout{}
	}
	return place.Repo.Layout
}

// misdeclared is the finding for a Kubo repo that will not open its store, or nil.
// Our Kubo takes a CASL store for a FlatFS one with the same shard function.
func misdeclared(place location.Location, actual flatfs.Layout) *fsck.Finding {
	declared := declaredLayout(place)
	if _, err := actual.Normalize(); err != nil || declared.Format == "" || declared.Equal(actual) ||
		declared.Equal(flatfs.Layout{Format: flatfs.FlatFS, Shard: actual.Shard}) {
		return nil
	}
	return &fsck.Finding{
		Kind: fsck.BadMarker, Path: filepath.Join(place.Repo.Root, kuborepo.SpecFile),
		Detail: fmt.Sprintf("says %s; the layout is %s", declared, actual),
	}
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
