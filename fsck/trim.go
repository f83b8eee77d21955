package fsck

import (
	"context"
	"fmt"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// trimCodecs comes last, after every step that records a codec.
func (r *repair) trimCodecs(ctx context.Context) error {
	if (r.DryRun || r.markersLeft) && whyShut(ctx, r.backend) != nil { // the table may be what is damaged
		return ctx.Err()
	}
	trimmer := maintenance.CodecTrimmer{Shelf: r.shelf, Layout: r.layout, DryRun: r.DryRun, Renamed: func(c cid.Cid, from, to string) {
		r.did(Moved, Finding{Kind: Misplaced, Path: from, CID: c, Detail: "the store has too many codecs"}, to)
	}}
	dropped, err := trimmer.Trim(ctx)
	table := Finding{Kind: BadMarker, Path: layout.CodecDir}
	switch {
	case outOfReach(err):
		table.Detail = fmt.Sprint("too long, but not shortened: ", err)
		r.did(Left, table, "")
	case err != nil:
		return err
	case dropped > 0:
		table.Detail = fmt.Sprintf("took out %d codecs, which slowed every lookup of a missing block", dropped)
		r.did(Rebuilt, table, "")
	}
	return nil
}
