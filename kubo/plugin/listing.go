package plugin

import (
	"context"
	"fmt"
	"sync/atomic"

	cmds "github.com/ipfs/go-ipfs-cmds"
)

// Kubo's commands read a listing from a channel, which has no way to say that it
// ended early. So the listing leaves word in the request's context.

type listingKey struct{}

// listing holds a function that waits for the listing's end, and says why it is short.
type listing struct{ whyShort atomic.Pointer[func() error] }

func noteListing(ctx context.Context, whyShort func() error) {
	if l, ok := ctx.Value(listingKey{}).(*listing); ok {
		l.whyShort.Store(&whyShort)
	}
}

// err is for when the command has read the whole channel.
func (l *listing) err() error {
	if whyShort := l.whyShort.Load(); whyShort != nil {
		if err := (*whyShort)(); err != nil {
			return fmt.Errorf("not every block could be listed: %w", err)
		}
	}
	return nil
}

// failIfListingIsShort wraps a command that lists all blocks.
func failIfListingIsShort(run cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) error {
		l, watched := new(listing), *req
		watched.Context = context.WithValue(req.Context, listingKey{}, l)
		if err := run(&watched, summaryGuard{res, l}, env); err != nil {
			return err
		}
		return l.err()
	}
}

// summaryGuard holds back the one result of a command such as `repo stat`, which
// would end the response before an error could follow.
type summaryGuard struct {
	cmds.ResponseEmitter
	listing *listing
}

func (g summaryGuard) Emit(value any) error {
	if _, only := value.(cmds.Single); only {
		if err := g.listing.err(); err != nil {
			return err
		}
	}
	return g.ResponseEmitter.Emit(value)
}
