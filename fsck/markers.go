package fsck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// A store that verifies must open. Only the code that opens stores knows all that
// this takes, so this file asks that code. Its other checks name the file at
// fault, or find what will stop a later write.

// checkMarkers has at least one finding for a store that does not open.
func (s *scan) checkMarkers(ctx context.Context) (findings []Finding, err error) {
	add := func(path, format string, args ...any) {
		findings = append(findings, Finding{Kind: BadMarker, Path: path, Detail: fmt.Sprintf(format, args...)})
	}
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		marker, err := layout.ReadMarker(ctx, s.backend, format)
		if err != nil {
			return nil, err
		}
		if fault := s.markerFault(marker, format); fault != "" {
			add(layout.MarkerFiles[format], "%s; the layout is %s", fault, s.layout)
		}
	}
	if fault := s.codecTableFault(ctx); fault != nil {
		add(layout.CodecDir, "%v", fault)
	}
	if len(findings) == 0 {
		if err := tryOpen(ctx, s.backend); err != nil {
			add(layout.MarkerFiles[s.layout.Format], "the store does not open: %v", err)
		}
	}
	err = ctx.Err()
	for i := 0; i < len(findings) && err == nil; i++ {
		err = s.add(findings[i], 0)
	}
	return findings, err
}

// markerFault says what is wrong with one format's marker, if anything.
func (s *scan) markerFault(m layout.Marker, format flatfs.Format) string {
	switch {
	case !m.Present && format == flatfs.FlatFS && s.layout.Format == format: // a plain CASL tree needs none
		return "missing"
	case !m.Present, m.Declares(s.layout):
		return ""
	case format != s.layout.Format:
		return "the marker of another layout"
	case m.Layout.Equal(s.layout):
		return "spelt in a way that stock Kubo refuses"
	case m.Content != nil && len(m.Content) == 0:
		return "empty"
	}
	return "damaged"
}

// codecTableFault says what is wrong with a CASL store's codec files, if anything.
func (s *scan) codecTableFault(ctx context.Context) error {
	if s.layout.Format != flatfs.CASL {
		return nil
	}
	if _, err := layout.LoadCodecs(ctx, s.backend, nil); err != nil {
		return err
	}
	// Readers stop at the first number that has no file, and the next writer runs into what is left.
	paths, err := listCodecFiles(ctx, s.backend)
	for i, path := range paths {
		expected := layout.CodecFile(int64(i + 1))
		if _, err := s.backend.Stat(ctx, expected); err != nil {
			return fmt.Errorf("%s is there, but %s is not a readable file", path, expected)
		}
	}
	return err
}

// listCodecFiles is the numbered entries of a local store's codec directory, in order.
func listCodecFiles(ctx context.Context, b backend.Backend) (paths []string, err error) {
	local := b.Traits().Local
	if local == nil {
		return nil, nil
	}
	names, err := local.ListHidden(ctx, layout.CodecDir)
	var numbers []int64
	for _, name := range names {
		if n, _ := strconv.ParseInt(name, 10, 64); n > 0 && strconv.FormatInt(n, 10) == name {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for _, n := range numbers {
		paths = append(paths, layout.CodecFile(n))
	}
	return paths, err
}

// tempDirFinding is nil unless something else has the name of the directory that every writer needs.
func tempDirFinding(ctx context.Context, b backend.Backend) *Finding {
	if local := b.Traits().Local; local != nil {
		if _, err := local.ListHidden(ctx, backend.TempDir); errors.Is(err, backend.ErrNotDir) {
			return &Finding{Kind: Obstacle, Path: backend.TempDir, Detail: "not a directory, so nothing can be written"}
		}
	}
	return nil
}

// open is a reader's view of the store. Closing it leaves the back end open.
func open(ctx context.Context, b backend.Backend) (*flatfs.Store, error) {
	return flatfs.NewStore(ctx, nopCloser{b}, flatfs.Options{ReadOnly: true})
}

type nopCloser struct{ backend.Backend }

func (nopCloser) Close() error { return nil }

func tryOpen(ctx context.Context, b backend.Backend) error {
	store, err := open(ctx, b)
	if err != nil {
		return err
	}
	return store.Close()
}

// outOfReach says that an error is a matter of permissions or mounts, and not of damage.
func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, backend.ErrUnreachable)
}
