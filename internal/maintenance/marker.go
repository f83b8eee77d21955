package maintenance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// MarkerFiles is the name of each format's marker.
var MarkerFiles = map[flatfs.Format]string{flatfs.FlatFS: flatfs.ShardingFile, flatfs.CASL: flatfs.CASLFile}

// SpareMarkerFile holds, during a conversion, the marker that reversing it needs.
const SpareMarkerFile = ".undo-marker"

// maxMarker is well above the size of any marker.
const maxMarker = 64 << 10

// Marker is what a store has under the name of one format's marker.
type Marker struct {
	Present bool
	// Layout is zero if the file is damaged.
	Layout  flatfs.Layout
	Content []byte
}

// ReadMarker fails if it cannot tell, or if a later release wrote the file. Damage is no error.
func ReadMarker(ctx context.Context, b backend.Backend, format flatfs.Format) (Marker, error) {
	name := MarkerFiles[format]
	content, err := b.Read(ctx, name, maxMarker)
	switch {
	case errors.Is(err, backend.ErrNotFound):
		return Marker{}, nil
	case errors.Is(err, backend.ErrTooLarge), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.EIO):
		return Marker{Present: true}, nil
	case err != nil:
		return Marker{}, err
	}
	layout, damage := flatfs.ParseMarker(name, content)
	if damage != nil && fromLaterRelease(content) {
		return Marker{}, fmt.Errorf("%s: %w", b.Location(""), damage)
	}
	return Marker{true, layout, content}, nil
}

func fromLaterRelease(content []byte) bool {
	var marker struct {
		Version float64 `json:"casl"`
	}
	return json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &marker) == nil && marker.Version > 1
}

// Declares says whether every reader takes the marker for the layout's.
// go-ds-flatfs forgives only spaces around SHARDING's text.
func (m Marker) Declares(layout flatfs.Layout) bool {
	_, want, _ := layout.Marker()
	return m.Layout.Equal(layout) && (layout.Format != flatfs.FlatFS || bytes.Equal(bytes.TrimSpace(m.Content), bytes.TrimSpace(want)))
}
