package fsck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// A store that verifies must open, and find each block by its multihash. Only the
// code that opens stores knows all that this takes, so this file asks that code.
// Its other checks name the file at fault, or find what will stop a later write.

// open is a reader's view of the store. Closing it leaves the back end open.
func open(ctx context.Context, b backend.Backend) (*flatfs.Store, error) {
	return flatfs.NewStore(ctx, borrowed{b}, flatfs.Options{ReadOnly: true})
}

// whyShut is nil if the store opens.
func whyShut(ctx context.Context, b backend.Backend) error {
	store, err := open(ctx, b)
	if err != nil {
		return err
	}
	return store.Close()
}

// markerFindings has at least one finding for a store that does not open.
func markerFindings(ctx context.Context, b backend.Backend, id layout.Identity) (findings []Finding, err error) {
	add := func(path, format string, args ...any) {
		findings = append(findings, Finding{Kind: BadMarker, Path: path, Detail: fmt.Sprintf(format, args...)})
	}
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		marker, err := layout.ReadMarker(ctx, b, format)
		if err != nil {
			return nil, err
		}
		if fault := markerFault(marker, format, id.Layout); fault != "" {
			add(layout.MarkerFiles[format], "%s; the layout is %s", fault, id.Layout)
		}
	}
	if id.Layout.Format == flatfs.CASL {
		if fault := codecsFault(ctx, b, id.Layout); fault != nil {
			add(layout.CodecDir, "%v", fault)
		}
	}
	if len(findings) == 0 {
		if err := whyShut(ctx, b); err != nil {
			add(layout.MarkerFiles[id.Layout.Format], "the store does not open: %v", err)
		}
	}
	return findings, ctx.Err()
}

// markerFault says what is wrong with one format's marker in a store of the layout, if anything.
func markerFault(m layout.Marker, format flatfs.Format, layout flatfs.Layout) string {
	switch {
	case !m.Present && format == flatfs.FlatFS && layout.Format == format: // a plain CASL tree needs none
		return "missing"
	case !m.Present, m.Declares(layout):
		return ""
	case format != layout.Format:
		return "the marker of another layout"
	case m.Layout.Equal(layout):
		return "spelt in a way that stock Kubo refuses"
	case m.Content != nil && len(m.Content) == 0:
		return "empty"
	}
	return "damaged"
}

// withMarker shows a store with the marker that it should have, and no other.
type withMarker struct {
	backend.Backend
	layout flatfs.Layout
}

func (w withMarker) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	if name, content, err := w.layout.Marker(); path == name {
		return content, err
	} else if path == flatfs.ShardingFile {
		return nil, backend.ErrNotFound
	}
	return w.Backend.Read(ctx, path, limit)
}

// codecsFault says what is wrong with a CASL store's codec files, whatever its marker is.
func codecsFault(ctx context.Context, b backend.Backend, layout flatfs.Layout) error {
	if err := whyShut(ctx, withMarker{b, layout}); err != nil {
		return err
	}
	// Readers stop at the first number that has no file, and the next writer runs into what is left.
	paths, err := codecEntries(ctx, b)
	for i, path := range paths {
		if _, err := b.Stat(ctx, codecFile(i+1)); err != nil {
			return fmt.Errorf("%s is there, but %s is not a readable file", path, codecFile(i+1))
		}
	}
	return err
}

func codecFile(number int) string { return layout.CodecDir + "/" + strconv.Itoa(number) }

// codecEntries is the numbered entries of a local store's codec directory, in order.
func codecEntries(ctx context.Context, b backend.Backend) (paths []string, err error) {
	volume := b.Traits().Local
	if volume == nil {
		return nil, nil
	}
	names, err := volume.ListHidden(ctx, layout.CodecDir)
	var numbers []int
	for _, name := range names {
		if n, _ := strconv.Atoi(name); n > 0 && strconv.Itoa(n) == name {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for _, n := range numbers {
		paths = append(paths, codecFile(n))
	}
	return paths, err
}

// tempObstacle finds what keeps every writer out, if anything does.
func tempObstacle(ctx context.Context, b backend.Backend) *Finding {
	if volume := b.Traits().Local; volume != nil {
		if _, err := volume.ListHidden(ctx, backend.TempDir); errors.Is(err, backend.ErrNotDir) {
			return &Finding{Kind: Obstacle, Path: backend.TempDir, Detail: "not a directory, so nothing can be written"}
		}
	}
	return nil
}

func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, backend.ErrUnreachable)
}

// lookUp asks the store for a healthy block by its multihash alone, as Kubo does.
// It reports each codec that hides blocks once.
func (s *scan) lookUp(ctx context.Context, path string, c cid.Cid) error {
	if s.store == nil || s.layout.Format != flatfs.CASL {
		return nil
	}
	// Every reader tries the recorded codecs, so asking would only cost a lookup for each.
	if recorded, err := s.codecs.Load(ctx); err != nil || slices.Contains(recorded, c.Type()) {
		return err
	}
	if _, reported := s.unrecorded.Load(c.Type()); reported {
		return nil
	}
	if has, err := s.store.Datastore().Has(ctx, flatfs.Key(c)); outOfReach(err) { // which has its own finding
		return nil
	} else if has || err != nil {
		return err
	}
	if _, err := s.backend.Stat(ctx, path); errors.Is(err, backend.ErrNotFound) { // deleted meanwhile
		return nil
	}
	if _, reported := s.unrecorded.LoadOrStore(c.Type(), true); reported {
		return nil
	}
	detail := fmt.Sprintf("lacks the codec %#x, so its blocks are not found by multihash", c.Type())
	return s.add(Finding{Kind: BadMarker, Path: layout.CodecDir, CID: c, Detail: detail}, 0)
}
