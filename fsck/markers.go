package fsck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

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
	if s.layout.Format == flatfs.CASL {
		if fault := layout.CheckCodecFiles(ctx, s.backend); fault != nil {
			add(layout.CodecDir, "%v", fault)
		}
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
