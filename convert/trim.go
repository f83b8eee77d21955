package convert

import (
	"context"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/internal/maintenance"
)

// trimCodecs keeps a source with very many codecs from slowing the target.
func (j *job) trimCodecs(ctx context.Context) error {
	_, err := maintenance.CodecTrimmer{Shelf: j.shelf, Layout: j.To, Renamed: func(_ cid.Cid, from, to string) {
		j.note(from, "is named "+to+", as the store has too many codecs")
	}}.Trim(ctx)
	return err
}
