package flatfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/owner"
)

// The two layouts have markers of different names, so making a marker cannot
// decide between processes that create a store at once. Making [layout.CreatingFile]
// does. Every creator then carries out what that file says, whoever wrote it, so none
// waits for another, and the next one finishes the work of one that was killed.
//
// The file is removed only when the marker is there. A creator that reads the
// file and after that still finds no marker has thus read the first one.

// creation is the content of layout.CreatingFile.
type creation struct {
	MarkerName string     `json:"markerName"`
	Marker     string     `json:"marker"`
	Owner      owner.Kind `json:"owner"`
}

// create makes a store where there was none a moment ago, and says whether this
// call wrote the marker. The store may have another creator's layout.
func create(ctx context.Context, b backend.Backend, wanted Layout, kind owner.Kind) (created bool, err error) {
	name, marker, err := wanted.Marker()
	if err != nil {
		return false, err
	}
	proposal, _ := json.Marshal(creation{name, string(marker), kind}) // it has only strings
	if err := backend.Create(ctx, b, layout.CreatingFile, proposal); err != nil && !errors.Is(err, backend.ErrExists) {
		return false, err
	}
	agreed, readErr := b.Read(ctx, layout.CreatingFile, layout.MaxMarkerSize)
	present, err := layout.Declared(ctx, b)
	if err != nil {
		return false, err
	}
	if present.Format == "" {
		if readErr != nil {
			return false, fmt.Errorf("cannot create a store in %s: %w", b.Location(""), readErr)
		}
		err := carryOut(ctx, b, agreed)
		if created = err == nil; !created && !errors.Is(err, backend.ErrExists) {
			return false, err
		}
	}
	// The file is harmless from now on, and S3 keys that may write need not be allowed to delete.
	_ = b.Remove(ctx, []string{layout.CreatingFile}, backend.NoSync)
	return created, nil
}

// carryOut writes the marker last, so that a store that opens has its owner.
func carryOut(ctx context.Context, b backend.Backend, agreed []byte) error {
	var c creation
	jsonErr := json.Unmarshal(agreed, &c)
	agreedLayout, err := ParseMarker(c.MarkerName, []byte(c.Marker))
	if jsonErr != nil || err != nil {
		return fmt.Errorf("%w %s: delete it, and try again", ErrBadMarker, b.Location(layout.CreatingFile))
	}
	if err := owner.Begin(ctx, b, c.Owner); err != nil {
		return err
	}
	return layout.WriteMarker(ctx, b, agreedLayout)
}
